import type { Vector } from "../core/embedder.js";

/**
 * Unrelated texts have a cosine near 0.15 under one model and near 0.75 under another, so no fixed floor suits all.
 * These facts, each with a question that it answers, are about nothing that anyone asks. They show where "unrelated"
 * and "related" lie.
 */
const SAMPLES: readonly (readonly [fact: string, question: string])[] = [
  ["The user once saw a heron standing on a rusty buoy.", "Which bird did I spot at sea?"],
  ["The user's great-uncle polished church bells.", "What did my relative do for the parish?"],
  ["The user finds basalt columns slightly eerie.", "Which rock formation unsettles me?"],
  ["The user keeps three thimbles in a tin.", "Where are my sewing things?"],
  ["The user has never understood the rules of jousting.", "Do I know how knights competed?"],
  ["The lighthouse keeper repaints the railing every leap year.", "How often is the beacon tower maintained?"],
  ["用户曾在河滩上捡到一块带纹路的陶片。", "我在水边发现过什么古物？"],
  ["用户的曾祖父会编竹蜻蜓。", "我的祖辈有什么手艺？"],
  ["用户觉得苔藓摸起来像绒布。", "我对青苔的手感怎么看？"],
  ["用户分不清日晷上的刻度。", "我会看古代的计时器吗？"],
  ["用户梦见过一只戴斗笠的鸬鹚。", "我做过什么关于水鸟的梦？"],
  ["钟楼的铜铃每逢闰年擦洗一次。", "那口大钟多久清洁一回？"],
];

export const SAMPLE_FACTS: readonly string[] = SAMPLES.map(([fact]) => fact);
export const SAMPLE_QUESTIONS: readonly string[] = SAMPLES.map(([, question]) => question);

/** A relevant memory is at least this far along the way from "unrelated" to "related". */
const MARGIN = 0.7;
/** And this far along the way to "identical", for a model that cannot tell the samples apart. */
const LEAST_MARGIN = 0.05;

function cosine(a: Vector, b: Vector): number {
  let [dot, aSquared, bSquared] = [0, 0, 0];
  for (let i = 0; i < a.length; i++) {
    const [x, y] = [a[i] as number, b[i] as number];
    dot += x * y;
    aSquared += x * x;
    bSquared += y * y;
  }
  return dot / (Math.sqrt(aSquared * bSquared) || 1);
}

function mean(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0) / values.length;
}

/** Takes the vectors of the samples. Returns the function that gives the least cosine of a match for a query. */
export function similarityFloor(facts: readonly Vector[], questions: readonly Vector[]): (query: Vector) => number {
  const gaps = questions.map((question, own) => {
    const cosines = facts.map((fact) => cosine(question, fact));
    return (cosines[own] as number) - mean(cosines.toSpliced(own, 1));
  });
  const margin = MARGIN * mean(gaps);
  return (query) => {
    const unrelated = mean(facts.map((fact) => cosine(query, fact)));
    return unrelated + Math.max(margin, LEAST_MARGIN * (1 - unrelated));
  };
}
