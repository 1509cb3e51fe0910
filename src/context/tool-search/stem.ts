/** Words that only look inflected, and would meet another word if they were cut. */
const UNCUT = new Set(["news", "series", "evening", "morning", "string", "spring", "united", "station", "business"]);

/** Each step applies the first of its rules that matches. */
const STEPS: readonly (readonly (readonly [RegExp, string])[])[] = [
  [
    [/(?<=..)ie[sd]$/, "y"],
    [/(?<=ss|us)es$/, "e"],
    [/(?<=..[^sui])s$/, ""],
    [/(?<=ap|tax|wik)is$/, "i"],
  ],
  [
    [/(?<=[aeiouy].*)(?<=..)([bgmnprt])\1(?:ing|ed|er)$/, "$1"],
    [/(?<=^[^aeiou]+[aeiou][nrt])(?:ing|ed)$/, "e"],
    [/(?<=[aeiouy].*)(?<=...)(?:ing|(?<!e)ed)$/, ""],
    [/(?<=...)ification$/, "ify"],
    [/(?<=...)i[sz]ation$/, "iz"],
    [/(?<=.{5})(?:ation|ator|ate|ment|ly)$/, ""],
    [/(?<=...[st])ion$/, ""],
    [/(?<=....)ical$/, "ic"],
  ],
  [
    [/(?<=.{5})at$/, ""],
    [/(?<=...[iy])(?:se?|ze)$/, "z"],
    [/(?<=..)ie$/, "y"],
    [/(?<=..el)l$/, ""],
    // "care" and "plane" keep their ending, which parts them from "car" and "plan".
    [/(?<=...)(?<!^[^aeiou]+[aeiou][nrt])e$/, ""],
  ],
];

/** Cuts English endings, so that "reserve", "reserved" and "reservations" meet. Takes a word in lower case. */
export function stem(word: string): string {
  let cut = word;
  for (const rules of STEPS) {
    if (UNCUT.has(cut)) break;
    const rule = rules.find(([ending]) => ending.test(cut));
    if (rule) cut = cut.replace(rule[0], rule[1]);
  }
  return cut;
}
