import { stemmer } from "stemmer";
import type { MemoryIndex } from "../core/memory-storage.js";
import { sha256 } from "../core/text.js";
import { STOP_WORDS } from "./stop-words.js";

export interface Analysis {
  /** The words that carry meaning, as the segmenter cut them. */
  readonly words: ReadonlySet<string>;
  /** The words, and the characters and pairs of characters of Chinese, which match however another text was cut. */
  readonly terms: ReadonlySet<string>;
}

const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}ー]+/gu;
const LATIN_MARKS = /(?<=\p{sc=Latin})\p{M}+/gu;
const CLITIC = /'(s|m|d|ll|re|ve)$/;
const ACRONYM = /^[A-Z]{2,3}$/;

let segmenter: Intl.Segmenter | undefined;

/** Full-width forms, accents and invisible characters make no difference. Case is left to the caller. */
function fold(text: string): string {
  const visible = text.replace(/\p{Default_Ignorable_Code_Point}/gu, "");
  return visible.normalize("NFKD").replace(LATIN_MARKS, "").normalize("NFC").replaceAll("’", "'");
}

function segment(text: string): string[] {
  segmenter ??= new Intl.Segmenter("zh", { granularity: "word" });
  return Array.from(segmenter.segment(text), (piece) => (piece.isWordLike ? piece.segment : "")).filter(Boolean);
}

export function isUnspaced(word: string): boolean {
  return word.search(UNSPACED) === 0;
}

export function analyse(text: string): Analysis {
  const folded = fold(text);
  const runs = folded.match(UNSPACED) ?? [];
  const words = new Set([
    ...segment(folded.replace(UNSPACED, " ")).flatMap(spacedWords),
    ...runs.flatMap(segment).filter((word) => !isFiller(word)),
  ]);
  return { words, terms: new Set([...words, ...runs.flatMap(grams)]) };
}

/** The segmenter keeps `order_id` and `example.com` whole. Their parts are words too. */
function spacedWords(piece: string): string[] {
  const word = piece.toLowerCase().replace(CLITIC, "");
  // "IT" and "US" are not "it" and "us".
  if (STOP_WORDS.has(word)) return ACRONYM.test(piece) ? [word] : [];
  if (/^[\d.,]+$/.test(word)) return [word.replaceAll(",", "")];
  const parts = word.split(/[._':]/).filter((part) => part && !STOP_WORDS.has(part));
  return [word, ...parts].map((part) => (/^[a-z]+$/.test(part) ? stemmer(part) : part));
}

/** The segmenter joins grammatical characters at will: 我的, 他是, 不要. */
function isFiller(word: string): boolean {
  const characters = [...word];
  return STOP_WORDS.has(word) || (characters.length === 2 && characters.every((each) => STOP_WORDS.has(each)));
}

function grams(run: string): string[] {
  const characters = [...run];
  const pairs = characters.slice(1).map((character, index) => characters[index] + character);
  return [...characters, ...pairs].filter((gram) => !isFiller(gram));
}

/** Whether the text has a word of another text, even inside a longer word. */
export function hasWord({ terms }: Pick<Analysis, "terms">, word: string): boolean {
  if (terms.has(word)) return true;
  const parts = word.length > 2 && isUnspaced(word) ? grams(word) : [];
  return parts.length > 0 && parts.every((part) => terms.has(part));
}

/** Case, width, spacing and a closing full stop do not make a different fact. Accents and signs do. */
export function fingerprintOf(text: string): string {
  return sha256(
    text
      .normalize("NFKC")
      .toLowerCase()
      .replace(/\s+/g, " ")
      .trim()
      .replace(/ ?[.。!]$/, ""),
  );
}

export function indexOf(text: string): MemoryIndex {
  return { terms: [...analyse(text).terms], fingerprint: fingerprintOf(text) };
}
