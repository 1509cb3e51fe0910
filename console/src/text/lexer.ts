import { Marked, type Token, type TokenizerExtension } from "marked";
import { AS_WRITTEN } from "./as-written.js";

/** Longer text is shown plain, since a streamed reply is parsed again as it grows. */
const MAX_MARKDOWN_CHARS = 100_000;

/** The lexer may look from each mark to the end of its paragraph. This many steps take it about a tenth of a second. */
const MAX_STEPS = 200_000_000;
const DEEP_NESTING = /^(?:[ \t]{0,8}(?:>|[-*+] |\d{1,9}[.)] )){32}/m;

function isSlowToRead(text: string): boolean {
  const steps = (paragraph: string): number => paragraph.length * (paragraph.match(/[*_~[(<]/g)?.length ?? 0);
  return DEEP_NESTING.test(text) || text.split("\n\n").reduce((sum, each) => sum + steps(each), 0) > MAX_STEPS;
}

/** CommonMark does not close `**注意：**内容`, where no space follows the punctuation. Chinese replies are full of it. */
const chineseStrong: TokenizerExtension = {
  name: "chineseStrong",
  level: "inline",
  tokenizer(source) {
    const [raw, text] = /^\*\*([^\s*][^*\n]{0,200}[：，。！？；、）】」》”:)])\*\*/.exec(source) ?? [];
    return raw && text ? { type: "strong", raw, text, tokens: this.lexer.inlineTokens(text) } : undefined;
  },
};

// The extension that is added last is asked first.
const marked = new Marked({ breaks: true, extensions: [chineseStrong] }, AS_WRITTEN);

/** Nothing where the text is too long, too deeply nested or too full of marks to be read as Markdown. */
export function lex(text: string): Token[] | undefined {
  try {
    return text.length > MAX_MARKDOWN_CHARS || isSlowToRead(text) ? undefined : marked.lexer(text);
  } catch {
    return undefined;
  }
}
