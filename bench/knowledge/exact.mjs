// What a search would give if it compared everything.
const DEPTH = 30;

function best(scores) {
  const floor = scores.toSorted()[Math.max(0, scores.length - DEPTH)];
  const numbers = [];
  for (let number = 0; number < scores.length; number++) if (scores[number] >= floor) numbers.push(number);
  return numbers.sort((a, b) => scores[b] - scores[a] || a - b).slice(0, DEPTH);
}

function dot(a, b) {
  let total = 0;
  for (let i = 0; i < a.length; i++) total += a[i] * b[i];
  return total;
}

/** Gives the function that ranks by cosine, with no rounding of the vectors. */
export function byCosine(vectors) {
  const lengths = vectors.map((vector) => Math.sqrt(dot(vector, vector)));
  return (query) => best(Float64Array.from(vectors, (vector, number) => dot(query, vector) / lengths[number]));
}

/** The product's BM25 and floor, for texts whose words are their terms. */
export function byBm25(texts) {
  const holders = new Map();
  const lengths = texts.map((text, number) => {
    const terms = new Set(text.split(" "));
    for (const term of terms) (holders.get(term) ?? holders.set(term, []).get(term)).push(number);
    // The document's name is a term too.
    return terms.size + 1;
  });
  const mean = lengths.reduce((a, b) => a + b) / texts.length;
  return (query) => {
    const scores = new Float64Array(texts.length);
    for (const term of new Set(query.split(" "))) {
      const list = holders.get(term) ?? [];
      const weight = Math.log(1 + (texts.length - list.length + 0.5) / (list.length + 0.5));
      for (const number of list) scores[number] += weight / (1.6 + (0.6 * lengths[number]) / mean);
    }
    return best(scores).filter((number, _, [first]) => scores[number] >= 0.4 * scores[first]);
  };
}

export function fused(...rankings) {
  const scores = new Map();
  for (const ranking of rankings) {
    for (const [rank, number] of ranking.entries()) scores.set(number, (scores.get(number) ?? 0) + 1 / (10 + rank));
  }
  return [...scores].sort((a, b) => b[1] - a[1]).map(([number]) => number);
}

/** The share of the exact first ten that are among the first ten found, over all queries. */
export function recall(found, exact) {
  const hits = exact.flatMap((wanted, query) => wanted.slice(0, 10).map((number) => found[query].includes(number)));
  return (hits.filter(Boolean).length / hits.length).toFixed(3);
}
