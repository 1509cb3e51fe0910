import { isUtf8 } from "node:buffer";
import { hasCode, TSManusError } from "../../core/errors.js";
import type { RunInfo } from "../../core/identity.js";
import { LOAD_SKILL, markSkill, type Skill } from "../../core/skills.js";
import type { Tool, ToolContext } from "../../core/tool.js";
import { parseSkillFile, SKILL_FILE } from "./skill-file.js";

/** Instructions are of little use without their middle. */
const MAX_SHOWN_CHARS = 100_000;
const MAX_LISTED_FILES = 50;

export function loadSkillTool(skillsOf: (run: RunInfo) => Promise<readonly Skill[]>): Tool {
  return {
    name: LOAD_SKILL,
    description: "Read a skill's instructions, or with `file` one of its files.",
    input: {
      type: "object",
      properties: { name: { type: "string" }, file: { type: "string" } },
      required: ["name"],
    },
    effect: "read",
    maxOutputChars: MAX_SHOWN_CHARS,
    async execute({ name, file }: { name: string; file?: string }, ctx: ToolContext): Promise<string> {
      const skills = await skillsOf(ctx);
      const skill = skills.find((each) => each.name === name.trim());
      if (!skill)
        return ctx.refuse(`There is no such skill. There are: ${skills.map((each) => each.name).join(", ")}.`);
      try {
        return await (file && file !== SKILL_FILE ? fileOf(skill, file) : instructionsOf(skill));
      } catch (error) {
        if (hasCode(error, "invalid_input")) ctx.refuse(`Skill ${skill.name}: ${error.message}`);
        throw error;
      }
    },
  };
}

async function instructionsOf({ name, folder, read, list }: Skill): Promise<string> {
  const { body } = parseSkillFile(await read(SKILL_FILE), name);
  const files = (await list()).filter((path) => path !== SKILL_FILE);
  if (files.length === 0) return markSkill(name, body);
  const listed = files.slice(0, MAX_LISTED_FILES).sort().join(", ");
  const more = files.length > MAX_LISTED_FILES ? ", and more" : "";
  const call = JSON.stringify({ name, file: "PATH" });
  const usage = `Read one with ${LOAD_SKILL} ${call}. In code, put the folder before its path.`;
  return markSkill(name, `${body}\n\nThis skill's folder is ${folder}, and has: ${listed}${more}. ${usage}`);
}

async function fileOf({ read }: Skill, file: string): Promise<string> {
  const bytes = await read(file);
  if (!isUtf8(bytes) || bytes.includes(0))
    throw new TSManusError("invalid_input", `${file} is not text in UTF-8. Use it from code.`);
  return `${file}:\n${new TextDecoder().decode(bytes)}`;
}
