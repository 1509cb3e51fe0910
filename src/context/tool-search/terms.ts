import { stemmer } from "stemmer";

/** A unit of matching, and how much one occurrence of it counts. */
export type Term = readonly [text: string, weight: number];

const STOP_WORDS = new Set(
  `a about after all also am an and any anything are as at be because been being both but by can could did do does
  doing don each eg either else etc for from had has have having he hello her here hey hi him his how i ie if in into
  is it its just kindly let like ll may me might mine more most much must my need needs no not of okay on only or other
  our over please really re shall she should so some something such sure than thank thanks that the their them then
  there these they this those through to too us ve very via want wanted wants was we well were what when where whether
  which while who whom whose why will wish with within would yes you your able assist tell know
  的 了 吗 呢 吧 啊 呀 我 你 您 他 她 它 们 我们 我的 我想 我要 你好 请 请问 帮 帮我 帮忙 麻烦 给 把 被 在 是 有 和 与 或 及 就 都
  也 还 这 那 这个 那个 个 一 下 一下 一个 一些 想 要 能 可以 什么 怎么 怎么样 如何 是否 谢谢 用于 根据 进行 指定`.split(
    /\s+/,
  ),
);

const UNSPACED = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}ー\p{sc=Hangul}\p{sc=Thai}`;
/** Runs are taken in short pieces: the segmenter's time grows with the square of its input. */
const RUNS = new RegExp(String.raw`([${UNSPACED}]{1,64})|(?:(?![${UNSPACED}])[\p{L}\p{M}\p{N}]){1,64}`, "gu");
const CAMEL_PARTS = /\p{Lu}{2,}s?(?!\p{Ll})|\p{Lu}?[\p{Ll}\p{Lo}\p{M}]+|\p{Lu}/gu;
const LATIN_ACCENTS = /(?<=[a-z])[\u0300-\u036f]+/gi;

/** A pair of characters that the segmenter did not take for a word. It finds words that the two sides cut differently. */
const BIGRAM_WEIGHT = 0.4;
const SINGLE_CHARACTER_WEIGHT = 0.4;

let segmenter: Intl.Segmenter | undefined;

function unspacedTerms(run: string): Term[] {
  const terms: Term[] = [];
  segmenter ??= new Intl.Segmenter("zh", { granularity: "word" });
  let previous = "";
  for (const { segment } of segmenter.segment(run)) {
    if (STOP_WORDS.has(segment)) {
      previous = "";
      continue;
    }
    const characters = [...segment];
    terms.push([segment, characters.length > 1 ? 1 : SINGLE_CHARACTER_WEIGHT]);
    for (const character of characters) {
      if (previous && previous + character !== segment) terms.push([previous + character, BIGRAM_WEIGHT]);
      previous = character;
    }
  }
  return terms;
}

function spacedTerms(run: string): Term[] {
  const parts: string[] = run.match(CAMEL_PARTS) ?? [];
  // "GitHub" must meet "github", and "S3" has no part that is a word.
  if (parts.length > 0 && parts[0] !== run) parts.push(run);
  return parts
    .map((part) => part.toLowerCase())
    .filter((word) => word.length > 1 && !STOP_WORDS.has(word))
    .map((word) => [stemmer(word), 1]);
}

/** Full-width letters become plain ones, and Latin letters lose their accents. */
export function normalize(text: string): string {
  return text.normalize("NFKD").replace(LATIN_ACCENTS, "").normalize("NFC");
}

/**
 * The terms of normalised prose or of a name in any style, in order, with repeats. Bare numbers give none.
 * Share `seen` between texts to analyse each word once.
 */
export function termsOf(text: string, seen: Map<string, Term[]> = new Map()): Term[] {
  const terms: Term[] = [];
  for (const [run, unspaced] of text.matchAll(RUNS)) {
    const found = seen.get(run) ?? (unspaced ? unspacedTerms(run) : spacedTerms(run));
    seen.set(run, found);
    terms.push(...found);
  }
  return terms;
}
