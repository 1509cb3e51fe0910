import {
  closeSync,
  constants,
  existsSync,
  fstatSync,
  openSync,
  readdirSync,
  readFileSync,
  realpathSync,
  statSync,
} from "node:fs";
import { readdir } from "node:fs/promises";
import { basename, isAbsolute, join, relative, resolve, sep } from "node:path";
import { messageOf, TSManusError } from "../../core/errors.js";
import type { FoundSkills, Skill } from "../../core/skills.js";
import { MAX_FILE_BYTES, MAX_SKILLS, parseSkillFile, problemWith, SKILL_FILE } from "./skill-file.js";

const MAX_WALKED = 1_000;

/** The skills that an agent's option names. Of two with one name, the later counts. Any fault is `invalid_config`. */
export function skillsAt(paths: string | readonly string[], owner: string): Skill[] {
  const skills = [paths].flat().flatMap((path) => {
    const { skills, problems } = findSkills(path);
    if (problems[0]) throw new TSManusError("invalid_config", `skills of ${owner}: ${problems.join(" ")}`);
    return skills;
  });
  return [...new Map(skills.map((skill) => [skill.name, skill])).values()];
}

/** `path` is a skill's folder or its `SKILL.md`, or a folder of skills. */
export function findSkills(path: string): FoundSkills {
  const root = resolve(path, basename(path) === SKILL_FILE ? ".." : "");
  const found = { skills: [] as Skill[], problems: [] as string[] };
  let folders: string[];
  try {
    folders = isSkill(root)
      ? [root]
      : readdirSync(root)
          .sort()
          .map((name) => join(root, name))
          .filter(isSkill);
  } catch (error) {
    return { skills: [], problems: [`The folder of skills ${root} cannot be read: ${messageOf(error)}.`] };
  }
  if (folders.length > MAX_SKILLS) return { skills: [], problems: [`${root} has more than ${MAX_SKILLS} skills.`] };
  for (const given of folders) {
    try {
      const folder = realpathSync(given);
      const { name, description, isHidden } = parseSkillFile(readWithin(folder, SKILL_FILE), basename(given));
      const read = async (file: string): Promise<Buffer> => readWithin(folder, file);
      if (!isHidden) found.skills.push({ name, description, folder, read, list: () => filesIn(folder) });
    } catch (error) {
      found.problems.push(problemWith(join(given, SKILL_FILE), messageOf(error)));
    }
  }
  return found;
}

function isSkill(folder: string): boolean {
  return existsSync(join(folder, SKILL_FILE));
}

/** Reads a regular file of a skill. A link may not lead out, and a dot file, which may hold keys, is not read. */
function readWithin(folder: string, file: string): Buffer {
  const missing = new TSManusError("invalid_input", `${file} is no file of this skill.`);
  const check = (real: string): string => {
    const way = relative(folder, real);
    if (isAbsolute(way) || way.split(sep).some((part) => part.startsWith("."))) throw missing;
    return real;
  };
  const path = resolve(folder, file);
  if (!existsSync(path) || !statSync(path).isFile()) throw missing;
  const descriptor = openSync(check(realpathSync(path)), constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    // Code that can write in the folder may have put a link on the way since the check.
    if (existsSync("/proc/self/fd")) check(realpathSync(`/proc/self/fd/${descriptor}`));
    if (fstatSync(descriptor).size <= MAX_FILE_BYTES) return readFileSync(descriptor);
    throw new TSManusError("invalid_input", `${file} is larger than the limit of ${MAX_FILE_BYTES} bytes.`);
  } finally {
    closeSync(descriptor);
  }
}

async function filesIn(folder: string): Promise<string[]> {
  const files: string[] = [];
  const queue = [""];
  for (const prefix of queue) {
    for (const entry of await readdir(join(folder, prefix), { withFileTypes: true }).catch(() => [])) {
      if (/^(\.|node_modules$|__pycache__$)/.test(entry.name)) continue;
      if (entry.isDirectory()) queue.push(`${prefix}${entry.name}/`);
      else files.push(prefix + entry.name);
    }
    if (files.length + queue.length > MAX_WALKED) break;
  }
  return files;
}
