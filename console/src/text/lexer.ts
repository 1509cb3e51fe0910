import { Marked, type Token, type TokenizerExtension } from "marked";

/** Longer text is shown plain, since a streamed reply is parsed again as it grows. */
const MAX_MARKDOWN_CHARS = 100_000;

/** CommonMark does not close `**注意：**内容`, where no space follows the punctuation. Chinese replies are full of it. */
const chineseStrong: TokenizerExtension = {
  name: "chineseStrong",
  level: "inline",
  tokenizer(source) {
    const [raw, text] = /^\*\*([^\s*][^*\n]{0,200}[：，。！？；、）】」》”:)])\*\*/.exec(source) ?? [];
    return raw && text ? { type: "strong", raw, text, tokens: this.lexer.inlineTokens(text) } : undefined;
  },
};

const marked = new Marked({ breaks: true, extensions: [chineseStrong] });

/** Nothing where the text is too long, or nested too deeply, to be read as Markdown. */
export function lex(text: string): Token[] | undefined {
  try {
    return text.length > MAX_MARKDOWN_CHARS ? undefined : marked.lexer(text);
  } catch {
    return undefined;
  }
}
