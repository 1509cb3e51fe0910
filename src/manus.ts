export { type GeneralAgentOptions, generalAgent } from "./manus/agent.js";
export { defaultWorkspace } from "./manus/workspaces.js";
