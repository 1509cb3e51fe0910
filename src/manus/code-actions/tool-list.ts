import { isRecord } from "../../core/json.js";
import type { ToolSpec } from "../../core/model.js";
import { PYTHON, textArgument } from "./calls.js";

/** Python does their work, and each line that a small model need not read helps it. */
const UNLISTED: readonly string[] = [PYTHON, "bash", "search_files", "git_commit", "terminate"];

const SHORT_LINES: Readonly<Record<string, string>> = {
  ask_human: "a question for the user, only if you cannot go on without the answer",
  web_fetch: "the URL of a web page to read",
  str_replace_editor: '{"command": "view", "path": FILE} shows a PDF, Word, PowerPoint or image file',
  install_packages: '{"python": [NAME]} installs a package that is missing',
  load_skill: "the name of a skill, to read it",
  browser_navigate: "a URL or an HTML file, to open it in a browser",
  remember: "a lasting fact about the user, to keep for later sessions",
  recall: '{"query": WORDS} searches those facts',
  forget: "the id of a fact to delete",
};

/** How to call the tools other than Python. Empty where there are none. */
export function describeTools(tools: readonly ToolSpec[]): string {
  const lines = tools.filter(({ name }) => !UNLISTED.includes(name)).map((tool) => `- ${tool.name}: ${usage(tool)}`);
  if (lines.length === 0) return "";
  return `To use one of these tools, write a fenced block with the tool's name in place of the language, and in it:\n${lines.join("\n")}`;
}

function usage(tool: ToolSpec): string {
  if (Object.hasOwn(SHORT_LINES, tool.name)) return SHORT_LINES[tool.name] as string;
  const { $schema, additionalProperties, ...schema } = tool.parameters;
  const name = textArgument(tool);
  const isTextAlone = name && isRecord(schema.properties) && Object.keys(schema.properties).length === 1;
  return `${isTextAlone ? `the ${name}` : `JSON that fits ${JSON.stringify(schema)}`}. ${tool.description}`;
}
