import { clip } from "../core/text.js";
import { estimateText } from "./tokens.js";

const MAX_PIECE_CHARS = 300;
const CHANGES =
  /\b(?:chang|updat|correct|switch|replac|renam)\w*|\b(?:actually|instead|rather|now|new|no longer|make (?:it|that)|should be|meant?|wrong|not)\b|[改换]|更正|纠正|不是|不对|不要|错了|调整|变更|应该是|新的/i;
const VALUES = /[\d@"“「]|[一二两三四五六七八九十百千万][个件元块天号点位张]/;

/** A short message whole; of a long one, its sentences. */
export function piecesOf(text: string): string[] {
  if (text.length <= MAX_PIECE_CHARS) return [text.trim()];
  const sentences = text.split(/(?<=[。！？\n]|[.!?]\s)/).map((sentence) => clip(sentence.trim(), MAX_PIECE_CHARS));
  return sentences.filter(Boolean);
}

function weightOf(piece: string): number {
  return 1 + 2 * Number(CHANGES.test(piece)) + Number(VALUES.test(piece));
}

/** The pieces that fit into `tokens`, in the order said. Corrections come first, then values; among equals, the latest. */
export function selectUserWords(pieces: readonly string[], tokens: number): string[] {
  // A piece said twice counts where it was last said, since later words override earlier ones.
  const latestFirst = [...new Set(pieces.toReversed())];
  // Pieces that differ only in their numbers count for less the older they are, so that a series crowds nothing out.
  const alike = new Map<string, number>();
  const ranked = latestFirst
    .map((piece) => {
      const shape = piece.replace(/\d+/g, "0");
      const count = (alike.get(shape) ?? 0) + 1;
      alike.set(shape, count);
      return { piece, weight: weightOf(piece) / Math.sqrt(count) };
    })
    .sort((a, b) => b.weight - a.weight);
  const kept = new Set<string>();
  let left = tokens;
  for (const { piece } of ranked) {
    const cost = estimateText(piece) + 2;
    if (cost > left) continue;
    left -= cost;
    kept.add(piece);
  }
  return latestFirst.filter((piece) => kept.has(piece)).reverse();
}
