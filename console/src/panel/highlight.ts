import type { RootContent } from "hast";
import bash from "highlight.js/lib/languages/bash";
import c from "highlight.js/lib/languages/c";
import cpp from "highlight.js/lib/languages/cpp";
import csharp from "highlight.js/lib/languages/csharp";
import css from "highlight.js/lib/languages/css";
import diff from "highlight.js/lib/languages/diff";
import go from "highlight.js/lib/languages/go";
import ini from "highlight.js/lib/languages/ini";
import java from "highlight.js/lib/languages/java";
import javascript from "highlight.js/lib/languages/javascript";
import json from "highlight.js/lib/languages/json";
import markdown from "highlight.js/lib/languages/markdown";
import python from "highlight.js/lib/languages/python";
import r from "highlight.js/lib/languages/r";
import rust from "highlight.js/lib/languages/rust";
import sql from "highlight.js/lib/languages/sql";
import typescript from "highlight.js/lib/languages/typescript";
import xml from "highlight.js/lib/languages/xml";
import yaml from "highlight.js/lib/languages/yaml";
import { createLowlight } from "lowlight";
import { type ComponentChild, h } from "preact";

/** Some grammars take quadratic time on a long stretch of one kind. */
const MAX_CHARS = 50_000;
const MAX_LINE_CHARS = 1_000;

const lowlight = createLowlight({ bash, c, cpp, csharp, css, diff, go, ini, java, javascript, json });
lowlight.register({ markdown, python, r, rust, sql, typescript, xml, yaml });
lowlight.registerAlias({ bash: ["shell"], json: ["jsonl", "ipynb"], python: ["python3"], xml: ["htm", "vue"] });

/** `language` is a name or a file's ending. The result holds the same text, and no element but `span`. */
export function highlight(text: string, language: string): ComponentChild {
  if (text.length > MAX_CHARS || !lowlight.registered(language)) return text;
  if (text.split("\n").some(({ length }) => length > MAX_LINE_CHARS)) return text;
  return lowlight.highlight(language, text).children.map(nodeOf);
}

function nodeOf(node: RootContent): ComponentChild {
  if (node.type !== "element") return "value" in node ? node.value : null;
  return h("span", { class: [node.properties.className].flat().join(" ") }, node.children.map(nodeOf));
}
