// Synthetic passages and queries, each with words and a vector.
const VOCABULARY = 50_000;
const WORDS = 40;
const TOPICS = 100;
export const PASSAGES_EACH = 250;

let seed = 1;
function random() {
  seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
  return seed / 2 ** 32;
}
const below = (count) => Math.floor(random() * count);

/** Zipf's law with exponent 1. No word is a stop word, so the commonest is in nine of ten passages. */
const word = () => `w${Math.floor((VOCABULARY + 1) ** random())}`;

export function corpus(size, dimensions, queryCount) {
  /** Of length 1, and near to normal in each dimension. */
  function direction() {
    const [vector, scale] = [new Float32Array(dimensions), Math.sqrt(6 / dimensions)];
    for (let i = 0; i < dimensions; i++) vector[i] = (random() - random()) * scale;
    return vector;
  }
  /** Each part is a vector and its share of the variance. */
  function mix(...parts) {
    const vector = new Float32Array(dimensions);
    for (const [part, share] of parts) {
      const weight = Math.sqrt(share);
      for (let i = 0; i < dimensions; i++) vector[i] += weight * part[i];
    }
    return vector;
  }
  const common = direction();
  const topics = Array.from({ length: TOPICS }, direction);
  let [topic, document] = [];
  const passages = Array.from({ length: size }, (_, number) => {
    if (number % PASSAGES_EACH === 0) [topic, document] = [topics[below(TOPICS)], direction()];
    const vector = mix([common, 0.25], [topic, 0.2], [document, 0.15], [direction(), 0.4]);
    return { text: [`p${number}`, ...Array.from({ length: WORDS }, word)].join(" "), vector };
  });
  const queries = Array.from({ length: queryCount }, () => {
    const target = below(size);
    const own = passages[target].text.split(" ").slice(1);
    const words = [...Array.from({ length: 4 }, () => own[below(WORDS)]), ...Array.from({ length: 4 }, word)];
    return { target, text: words.join(" "), vector: mix([passages[target].vector, 0.5], [direction(), 0.5]) };
  });
  return { passages, queries };
}
