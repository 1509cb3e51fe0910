import { pace } from "../../core/pace.js";
import { escapeRegExp } from "../../core/text.js";

/** Where the prose or the Markdown around a URL may take over. */
const ENDS: readonly RegExp[] = [
  /$/,
  /[).,;:!?'*\]]{1,8}$/,
  /[)\]']/,
  /(?<=\))\)/,
  /[，。；：！？、（）“”」】]/,
  /[^!-~]/,
];

/** It is compared at each place of a text, so a long one would cost the product of their lengths. */
const MAX_START_CHARS = 40;

/** What counts as one host. */
export function siteOf(url: URL): string {
  return url.host.replace(/^www\./, "");
}

/** All that a request tells its server, but for differences too small to carry data. */
export function addressOf(url: URL): string {
  return siteOf(url) + url.pathname.replace(/\/$/, "") + url.search;
}

/** Whether the text has this whole URL. With `mayBeBare`, as people write, it needs no `https://`. */
export async function mentions(text: string, url: URL, mayBeBare: boolean = false): Promise<boolean> {
  const address = addressOf(url);
  // The part that has only one spelling.
  const fixed = /^[\w.:/?=&[\]-]*/.exec(address)?.[0].replace(/\/?\?.*/, "") ?? "";
  const start = escapeRegExp(fixed.slice(0, MAX_START_CHARS));
  const before = mayBeBare ? String.raw`(?<![\w.@-])` : "//";
  const rest = String.raw`(?:(?!(?<![=/])https?://)[^\s<>"\x60]){0,8192}`;
  const plain = text.replace(/\\([()_/])/g, "$1").replaceAll("&amp;", "&");
  for (const [, found = ""] of plain.matchAll(new RegExp(String.raw`${before}((?:www\.)?${start}${rest})`, "gi"))) {
    for (const end of new Set(ENDS.map((pattern) => found.search(pattern)))) {
      const candidate = end > 0 && URL.parse(`${url.protocol}//${found.slice(0, end)}`);
      if (candidate && addressOf(candidate) === address) return true;
    }
    await pace();
  }
  return false;
}
