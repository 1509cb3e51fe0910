import type { Style } from "./screen.js";

export type Paint = (styles: readonly Style[], text: string) => string;

/**
 * Stricter than CommonMark: a mark counts only where it cannot be part of a sum, a range, a name or a path. So `2*3*4`,
 * `x**2 + y**2`, `10~20%`, `__init__` and `src/**` stay as written. A backslash and an entity are text too.
 */
const SPAN = new RegExp(
  [
    /(?<!`)(?<ticks>`+)(?!`)(?<code>.+?)(?<!`)\k<ticks>(?!`)/,
    /(?<![\w*\\/)\]])\*\*(?<third>\*?)(?![\s*/])(?<strong>.+?)(?<![\s/])\k<third>\*\*(?![\w*/])/,
    /(?<![^\s(（“"，。：；])\*(?<em>[\p{L}\p{N}](?:[^*]*[^\s*])?)\*(?![^\s).,;:!?”"）。，；：！？])/u,
    /(?<![\w~])~~(?![\s~])(?<del>[^~]*[^\s~])~~(?![\w~])/,
    /(?<![\w\])])!?\[(?<label>[^[\]]+)\]\((?<url>(?:[^\s()]|\([^\s()]*\))+)\)/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "gu",
);
const OPENING = /`|\[[^\]]*$|(?<![\w*\\/)\]])\*\*[^\s/]|(?<![^\s(（“"，。：；])\*[\p{L}\p{N}]|(?<![\w~])~~\S/u;

/** Whether more text could still close a mark in this. */
export function hasOpenMark(text: string): boolean {
  let from = 0;
  for (const span of text.matchAll(SPAN)) {
    if (OPENING.test(text.slice(from, span.index))) return true;
    from = span.index + span[0].length;
  }
  return OPENING.test(text.slice(from));
}

/** Renders a part of one line. The time grows with the square of its length. */
export function renderInline(text: string, paint: Paint, styles: readonly Style[] = []): string {
  let rendered = "";
  let from = 0;
  for (const span of text.matchAll(SPAN)) {
    const { code, third, strong, em, del, label, url } = span.groups as Partial<Record<string, string>>;
    const inner = (part: string, ...more: Style[]): string => renderInline(part, paint, [...styles, ...more]);
    // Without colour, only the marks can say that it is code, or struck out.
    const isMarked = (code ?? del) !== undefined && paint(["cyan"], "x") === "x";
    rendered += paint(styles, text.slice(from, span.index));
    from = span.index + span[0].length;
    if (isMarked) rendered += span[0];
    else if (code) rendered += paint([...styles, "cyan"], code);
    else if (strong) rendered += third ? inner(strong, "bold", "italic") : inner(strong, "bold");
    else if (em) rendered += inner(em, "italic");
    else if (del) rendered += inner(del, "struck");
    // The address is always shown, so that a label cannot hide where it leads.
    else rendered += inner(label as string, "underlined") + (label === url ? "" : paint(styles, ` (${url})`));
  }
  return rendered + paint(styles, text.slice(from));
}
