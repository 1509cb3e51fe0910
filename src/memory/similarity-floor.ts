import type { Vector } from "../core/embedder.js";

/**
 * Unrelated texts have a cosine near 0.05 under one model and near 0.75 under another, so no fixed floor suits all.
 * These sentences are worded like memories and are about nothing that anyone asks. They show where "unrelated" lies.
 */
export const DECOYS: readonly string[] = [
  "The user once saw a heron standing on a rusty buoy.",
  "The user's great-uncle polished church bells.",
  "The user finds basalt columns slightly eerie.",
  "The user keeps three thimbles in a tin.",
  "The user has never understood the rules of jousting.",
  "The lighthouse keeper repaints the railing every leap year.",
  "用户曾在河滩上捡到一块带纹路的陶片。",
  "用户的曾祖父会编竹蜻蜓。",
  "用户觉得苔藓摸起来像绒布。",
  "用户分不清日晷上的刻度。",
  "用户梦见过一只戴斗笠的鸬鹚。",
  "钟楼的铜铃每逢闰年擦洗一次。",
];

/** A relevant memory is at least this far along the way from "unrelated" to "identical". */
const MARGIN = 0.3;

function cosine(a: Vector, b: Vector): number {
  const dot = Array.from(a).reduce((total, value, index) => total + value * (b[index] as number), 0);
  return dot / (Math.hypot(...Array.from(a)) * Math.hypot(...Array.from(b)) || 1);
}

export function similarityFloor(query: Vector, decoys: readonly Vector[]): number {
  const unrelated = decoys.reduce((total, decoy) => total + cosine(query, decoy), 0) / decoys.length;
  return unrelated + MARGIN * (1 - unrelated);
}
