// With no agents of its own, a config file's extensions apply to the general agent.
export default {
  extensions: [["./guards.ts", { decline: ["password", "密码"], withhold: ["Project Heron"] }]],
};
