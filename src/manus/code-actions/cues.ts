import { splitAttachments } from "../../core/attachments.js";

/** A small model follows what it has read last, and would otherwise answer from a table's first rows. */
const BEFORE_CODE = {
  en: (files: string): string =>
    `Do not answer yet. Say in one sentence exactly what is asked, with any required method or rounding. Then write a \`\`\`python block that does this and ${files ? `writes the results to ${files}` : "prints the results"}.`,
  zh: (files: string): string =>
    `先不要回答。先用一句话准确说出用户要求做什么。然后写一个 \`\`\`python 代码块，只做这件事，并${files ? `把结果写入 ${files}` : "打印结果"}。`,
} as const;
/** What follows a block's result. Without it a small model sends the same block again, or retells a result in a form that was not asked for. */
const AFTER_OUTPUT = {
  en: "[runtime] The code has run; do not repeat it. If work remains, write the next block. Otherwise reply in two parts. Line 1: the printed result, copied character for character. Then: what it means, in the user's language.",
  zh: "[runtime] 代码已经运行，不要重复。如果还有工作，就写下一个代码块。否则用中文回答：先原样写出打印的结果，再说明它的含义。",
} as const;
/** There is no printed result to copy, and a model that is asked for one copies the runtime's remarks. */
const AFTER_WRITING = {
  en: "[runtime] The code has run; do not repeat it. If work remains, write the next block. Otherwise tell the user the result and the file's name, in one sentence in their language.",
  zh: "[runtime] 代码已经运行，不要重复。如果还有工作，就写下一个代码块。否则用一句中文告诉用户结果和文件名。",
} as const;
const AFTER_ERROR = "[runtime] Say in one sentence what caused this, then write a different block that avoids it.";
const AFTER_SAME_ERROR =
  "[runtime] That is the same error again. Leave out the line that fails, and start over with a simpler method.";

const BEGINS_WITH_CHANGES = /^\[(Created|Changed|Deleted): /;
const SAMPLE_CHARS = 500;

export type Language = keyof typeof AFTER_OUTPUT;

/** A small model answers in the language that it read last. A Chinese name in an English request does not make it Chinese. */
export function languageOf(request: string): Language {
  const sample = splitAttachments(request).goal.slice(0, SAMPLE_CHARS);
  const count = (pattern: RegExp): number => sample.match(pattern)?.length ?? 0;
  const isJapanese = /[\p{Script=Hiragana}\p{Script=Katakana}]/u.test(sample);
  return !isJapanese && count(/\p{Script=Han}/gu) > count(/\p{Script=Latin}+/gu) ? "zh" : "en";
}

/** `files` are those that the goal asks for. Told only to print, a small model leaves them out. */
export function beforeCode(goal: string, files: readonly string[]): string {
  return BEFORE_CODE[languageOf(goal)](files.join(", "));
}

export function afterOutput(output: string, language: Language): string {
  return (BEGINS_WITH_CHANGES.test(output) ? AFTER_WRITING : AFTER_OUTPUT)[language];
}

export function afterError(isRepeat: boolean): string {
  return isRepeat ? AFTER_SAME_ERROR : AFTER_ERROR;
}
