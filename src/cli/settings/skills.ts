import { existsSync } from "node:fs";
import type { Policy } from "../../core/policy.js";
import { LOAD_SKILL } from "../../core/skills.js";
import type { Screen } from "../terminal/screen.js";

/** The folders of the current directory's skills, for the general agent. A faulty skill is left out with a warning. */
export async function projectSkills(screen: Screen, policy: Policy | undefined): Promise<string[]> {
  const { SKILLS_FOLDER } = await import("../../manus/skills.js");
  const listed = policy?.allowTools;
  if (!existsSync(SKILLS_FOLDER) || (Array.isArray(listed) && !listed.includes(LOAD_SKILL))) return [];
  const { skills, problems } = (await import("../../agent/skills/folder.js")).findSkills(SKILLS_FOLDER);
  for (const problem of problems) screen.warn(problem);
  return skills.flatMap(({ folder }) => folder ?? []);
}
