import type { RunInfo } from "./identity.js";

export const LOAD_SKILL = "load_skill";

/** A skill in the Agent Skills format: a `SKILL.md`, and the files beside it. */
export interface Skill {
  readonly name: string;
  readonly description: string;
  /** Where code finds its files. A built-in skill has none. */
  readonly folder?: string;
  /** One of its files, by its path in the folder. What the model can mend is `invalid_input`. */
  read(path: string): Promise<Buffer>;
  /** The paths of its files. */
  list(): Promise<readonly string[]>;
}

export interface FoundSkills {
  readonly skills: readonly Skill[];
  /** A sentence for each skill that cannot be used. */
  readonly problems: readonly string[];
}

/** The skills that the general agent has beside those of its option `skills`. */
export interface DefaultSkills {
  readonly builtIn: readonly Skill[];
  inWorkspace(run: RunInfo): Promise<FoundSkills>;
}

/** Marks a skill's instructions in the history, so that compaction finds them. A name holds no quote. */
export function markSkill(name: string, text: string): string {
  return `<skill name="${name}">\n${text}\n</skill>`;
}

/** The name of the skill whose instructions a result of `load_skill` holds. The result may begin with its source id. */
export function markedSkill(result: string): string | undefined {
  return /^(?:\[src_\w+\]\n)?<skill name="([^"\n]+)">\n/.exec(result)?.[1];
}
