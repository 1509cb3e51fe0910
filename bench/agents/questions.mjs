// Questions of the Berkeley Function Calling Leaderboard (live_multiple), and its way of judging a call.
import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { defineAgent, defineTool } from "tsmanus";
import { modelWith } from "./contenders.mjs";

/** Reading a prompt is most of the cost on a CPU, so only questions up to this size are drawn. */
const MAX_CHARS = 2_400;
const SIZES = { tuning: 20, "held-out": 100 };
const TYPES = { dict: "object", float: "number", tuple: "array" };

/** Questions with the same tools fall in the same half, and stand together, so that a server can reuse its cache. */
export function loadQuestions(path, half) {
  const all = readFileSync(path, "utf8").trim().split("\n");
  const short = all
    .map((line) => JSON.parse(line))
    .filter(({ tools, messages }) => JSON.stringify([tools, messages]).length <= MAX_CHARS)
    .map((question) => ({ ...question, group: hash("sha256", JSON.stringify(question.tools)) }))
    .filter(({ group }) => group < "3" === (half === "tuning"));
  const drawn = short.toSorted((a, b) => hash("sha256", a.id).localeCompare(hash("sha256", b.id)));
  return drawn
    .slice(0, SIZES[half])
    .sort((a, b) => a.group.localeCompare(b.group))
    .map(jobOf);
}

const plainName = (name) => name.replaceAll(".", "_");

function schemaOf(parameters) {
  return JSON.parse(JSON.stringify(parameters), (key, value) => {
    if (key !== "type" || typeof value !== "string") return value;
    return value === "any" ? undefined : (TYPES[value] ?? value);
  });
}

function jobOf({ id, messages, tools, answer: [accepted] }) {
  const said = (role) => messages.flatMap((message) => (message.role === role ? message.content : [])).join("\n");
  const [[name, wanted]] = Object.entries(accepted);
  const agent = defineAgent({
    name: "caller",
    instructions: ["Answer the user by calling the right tool.", said("system")].filter(Boolean).join("\n\n"),
    model: modelWith(128),
    tools: tools.map(({ name, description, parameters }) =>
      defineTool({
        name: plainName(name),
        description,
        input: schemaOf(parameters),
        effect: "read",
        execute: (_, ctx) => ctx.endRun({ text: "Called." }),
      }),
    ),
  });
  return {
    id,
    async run(contender) {
      const outcome = await contender(agent, said("user"), 2);
      const [call] = outcome.calls;
      return { ...outcome, wanted: accepted, passed: call?.tool === plainName(name) && fits(call.input, wanted) };
    },
  };
}

/** `wanted` lists the accepted values of each field. An empty string among them lets the field be left out. */
function fits(given, wanted) {
  if (typeof given !== "object" || given === null || Object.keys(given).some((key) => !(key in wanted))) return false;
  return Object.entries(wanted).every(([key, values]) =>
    key in given ? values.some((value) => same(given[key], value)) : values.includes(""),
  );
}

function same(given, value) {
  if (Array.isArray(value)) return given?.length === value.length && value.every((item, at) => same(given[at], item));
  if (typeof value === "object" && value !== null) return fits(given, value);
  const plain = (text) => text.toLowerCase().replace(/[ ,./\-_*^]/g, "");
  return typeof value === "string" && typeof given === "string" ? plain(given) === plain(value) : given === value;
}
