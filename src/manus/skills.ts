import { readdir } from "node:fs/promises";
import { relative, sep } from "node:path";
import reports from "../../skills/reports/SKILL.md?raw";
import spreadsheets from "../../skills/spreadsheets/SKILL.md?raw";
import { skillsAt } from "../agent/skills/folder.js";
import { MAX_FILE_BYTES, MAX_SKILLS, parseSkillFile, problemWith, SKILL_FILE } from "../agent/skills/skill-file.js";
import type { Agent } from "../core/agent.js";
import { messageOf, TSManusError } from "../core/errors.js";
import type { DefaultSkills, FoundSkills, Skill } from "../core/skills.js";
import { explainingPath } from "../toolkit/editor/paths.js";
import { errnoOf, inFolder, readStart } from "../toolkit/workspace/disk.js";
import { walk } from "../toolkit/workspace/walk.js";
import { locate, type Workspace } from "../toolkit/workspace/workspace.js";
import type { FindWorkspace } from "./workspaces.js";

export const SKILLS_FOLDER = ".agents/skills";

const WALKED = { depth: 8, entries: 1_000 };
const MAX_PROBLEMS = 10;
const NO_SKILLS: FoundSkills = { skills: [], problems: [] };

/** The folders that sandboxed code must see in order to run the scripts of these skills. */
export function skillFolders(skills: Agent["skills"]): string[] {
  return skillsAt(skills || [], "generalAgent").flatMap(({ folder }) => folder ?? []);
}

export function defaultSkills(findWorkspace: FindWorkspace): DefaultSkills {
  return {
    builtIn: [spreadsheets, reports].map(builtInSkill),
    // The briefing and the tools report a workspace that cannot be opened.
    inWorkspace: (run) =>
      findWorkspace(run).then(
        (workspace) => (workspace ? skillsIn(workspace) : NO_SKILLS),
        () => NO_SKILLS,
      ),
  };
}

function builtInSkill(text: string): Skill {
  const bytes = Buffer.from(text);
  const { name, description } = parseSkillFile(bytes, "");
  async function read(file: string): Promise<Buffer> {
    if (file === SKILL_FILE) return bytes;
    throw new TSManusError("invalid_input", "it has no other files.");
  }
  return { name, description, read, list: async () => [] };
}

/** The agent can write here, so every file is read under the rules of the editor. */
async function skillsIn(workspace: Workspace): Promise<FoundSkills> {
  const names = await locate(workspace, SKILLS_FOLDER, "read")
    .then(({ path }) => inFolder(path, (held) => readdir(held)))
    .catch(() => []);
  if (names.length > MAX_SKILLS)
    return { skills: [], problems: [`${SKILLS_FOLDER} has more than ${MAX_SKILLS} skills.`] };
  const [skills, problems]: [Skill[], string[]] = [[], []];
  for (const entry of names.sort()) {
    const folder = `${SKILLS_FOLDER}/${entry}`;
    try {
      const { name, description, isHidden } = parseSkillFile(await readIn(workspace, `${folder}/${SKILL_FILE}`), entry);
      const read = (file: string): Promise<Buffer> => {
        const path = file.startsWith(`${folder}/`) ? file : `${folder}/${file}`;
        return explainingPath(workspace, path, () => readIn(workspace, path));
      };
      if (!isHidden) skills.push({ name, description, folder, read, list: () => filesIn(workspace, folder) });
    } catch (error) {
      const isNoSkill = ["ENOENT", "ENOTDIR"].includes(errnoOf(error) ?? "");
      if (!isNoSkill) problems.push(problemWith(`${folder}/${SKILL_FILE}`, errnoOf(error) ?? messageOf(error)));
    }
  }
  return { skills, problems: problems.slice(0, MAX_PROBLEMS) };
}

async function readIn(workspace: Workspace, path: string): Promise<Buffer> {
  const { bytes, stats } = await readStart(await locate(workspace, path, "read"), MAX_FILE_BYTES);
  if (stats.size <= MAX_FILE_BYTES) return bytes;
  throw new TSManusError("invalid_input", `${path} is larger than the limit of ${MAX_FILE_BYTES} bytes.`);
}

async function filesIn(workspace: Workspace, folder: string): Promise<string[]> {
  const { path: root } = await locate(workspace, folder, "read");
  const { entries } = await walk(workspace, root, WALKED);
  return entries.flatMap(({ path, kind }) => (kind === "folder" ? [] : relative(root, path).replaceAll(sep, "/")));
}
