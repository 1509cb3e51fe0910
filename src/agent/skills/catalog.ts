import { fairCap } from "../../context/fit.js";
import type { Skill } from "../../core/skills.js";
import { head } from "../../core/text.js";

/** The characters for one description, and for all together. 1,024 is the format's own limit. */
const FULL = { each: 1_024, all: 30_000 };
/** A model that acts by code is often small, and reads each token slowly. */
const SHORT = { each: 160, all: 2_000 };

/** A line for each skill. Where there are many, the longest descriptions are cut. */
export function catalogOf(skills: readonly Skill[], isShort: boolean): string {
  const { each, all } = isShort ? SHORT : FULL;
  const lengths = skills.map(({ description }) => Math.min(description.length, each));
  const cap = Math.floor(Math.min(each, fairCap(lengths, all)));
  const cut = (text: string): string => (text.length > cap ? `${head(text, cap)}…` : text);
  return skills.map(({ name, description }) => `- ${name}: ${cut(description)}`).join("\n");
}
