import type { MarkedToken, Token, Tokens } from "marked";
import { type ComponentChild, type ComponentChildren, h, type JSX } from "preact";
import { useMemo } from "preact/hooks";
import { useWords } from "../i18n/words.js";
import { lex } from "../text/lexer.js";
import { isImage } from "../text/paths.js";
import { Code } from "./code.js";
import { FileImage, FileLink, useTarget } from "./workspace-file.js";

/** Deeper than this, the source is shown. */
const MAX_DEPTH = 32;

/** Tokens become elements one by one, and HTML in the text stays text. */
export function Markdown({ text }: { text: string }): JSX.Element {
  return useMemo(() => {
    const tokens = lex(text);
    return <div class="markdown">{tokens ? nodes(tokens, 0) : <p class="plain">{text}</p>}</div>;
  }, [text]);
}

function nodes(tokens: readonly Token[], depth: number): ComponentChild[] {
  return tokens.map((token) => (depth > MAX_DEPTH ? token.raw : node(token as MarkedToken, depth + 1)));
}

function node(token: MarkedToken, depth: number): ComponentChild {
  const inner = "tokens" in token && token.tokens ? nodes(token.tokens, depth) : undefined;
  switch (token.type) {
    case "text":
      return inner ?? withoutEntities(token.text);
    case "escape":
      return token.text;
    case "paragraph":
      return <p>{inner}</p>;
    case "heading":
      return h(`h${Math.min(token.depth + 1, 6)}`, null, inner);
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, null, inner);
    case "br":
    case "hr":
      return h(token.type, null);
    case "codespan":
      return <code>{token.text}</code>;
    case "code":
      return <Code text={token.text} language={token.lang} isWhole />;
    case "list": {
      const items = nodes(token.items, depth);
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case "list_item":
      // A list of "1." throughout counts up. Any other number is kept, also where some are left out.
      return <li value={Number(/^\s*(?!1\D)(\d+)/.exec(token.raw)?.[1]) || undefined}>{inner}</li>;
    case "def":
      return <p class="plain">{token.raw.trimEnd()}</p>;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return table(token, depth);
    case "link":
      return <Link href={withoutEntities(token.href)}>{inner}</Link>;
    case "image":
      return <Image href={withoutEntities(token.href)} alt={token.text} />;
    case "html":
      if (token.block) return <p class="plain">{token.raw.trimEnd()}</p>;
      // The only way to break a line in a table's cell.
      return /^<br ?\/?>$/.test(token.raw) ? <br /> : token.raw;
    default:
      return null;
  }
}

function table({ header, rows }: Tokens.Table, depth: number): JSX.Element {
  const row = (cells: Tokens.TableCell[]): JSX.Element => (
    <tr>{cells.map((cell) => h(cell.header ? "th" : "td", { class: cell.align }, nodes(cell.tokens, depth)))}</tr>
  );
  return (
    <div class="table">
      <table>
        <thead>{row(header)}</thead>
        <tbody>{rows.map(row)}</tbody>
      </table>
    </div>
  );
}

function Link({ href, children }: { href: string; children: ComponentChildren }): ComponentChildren {
  const target = useTarget(href);
  if (!target) return children;
  if ("path" in target) return <FileLink path={target.path}>{children}</FileLink>;
  return (
    <a href={target.url} title={target.url} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

/** A remote image is only linked: loading it would tell its host whatever the model put in the address. */
function Image({ href, alt }: { href: string; alt: string }): JSX.Element {
  const words = useWords();
  const target = useTarget(href);
  if (target && "path" in target && isImage(target.path)) return <FileImage path={target.path} alt={alt} />;
  return <Link href={href}>{`[${words.chat.remoteImage}${alt && `: ${alt}`}]`}</Link>;
}

const entities = new Map<string, string>();

/** The browser knows the names. It is given one name at a time, never the text around it. */
function withoutEntities(text: string): string {
  return text.replace(/&[a-z][a-z\d]{1,31};/gi, (entity) => {
    if (!entities.has(entity))
      entities.set(entity, new DOMParser().parseFromString(entity, "text/html").body.textContent);
    return entities.get(entity) as string;
  });
}
