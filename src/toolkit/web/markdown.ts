export interface Html {
  readonly html: string;
  readonly url: string;
  /** Keeps menus, sidebars and footers. */
  readonly isWhole: boolean;
}

export interface Article {
  readonly title: string;
  readonly markdown: string;
  /** The page's links to other pages that `markdown` lacks. */
  readonly omitted: readonly Link[];
}

interface Link {
  readonly text: string;
  readonly url: string;
  readonly isInMenu: boolean;
}

/** The little of an element that is used here. */
interface Element {
  readonly textContent: string;
  getAttribute(name: string): string | null;
  closest(selector: string): Element | null;
  querySelectorAll(selector: string): Element[];
}

/** Runs in a thread of its own, since a page can take any time and memory. It runs no script and loads nothing. */
export async function toMarkdown({ html, url, isWhole }: Html, load: NodeJS.Require): Promise<Article> {
  const { createDocument } = load("@mixmark-io/domino") as {
    createDocument(html: string, force: true): { outerHTML: string };
  };
  const { parseHTML } = load("linkedom") as { parseHTML(html: string): { document: never } };
  // The package offers this entry to `import` only.
  const { Defuddle } = load(
    load.resolve("defuddle").replace(/index\.js$/, "node.js"),
  ) as typeof import("defuddle/node");
  const everything = {
    contentSelector: "body",
    removeExactSelectors: false,
    removePartialSelectors: false,
    removeLowScoring: false,
    removeContentPatterns: false,
  };
  // linkedom supplies none of the tags that HTML lets a page leave out, such as <body>, and would lose its text.
  const { document } = parseHTML(createDocument(html, true).outerHTML);
  const links = linksOf(document);
  const options = { markdown: true, useAsync: false, ...(isWhole && everything) };
  const { title, content } = await Defuddle(document, url, options);
  const markdown = content.replace(/\(data:[^()]*\)/g, "()");
  const targets = markdown.matchAll(/\]\(<?((?:http|ftp|mailto)(?:\\.|[^\s\\)>])*)/g);
  const kept = new Set(Array.from(targets, ([, target = ""]) => target.replaceAll("\\", "").split("#")[0]));
  return { title, markdown, omitted: links.filter((link) => !kept.has(link.url)) };

  function linksOf(page: Element): Link[] {
    const MENUS = "nav, header, footer, aside, [role=navigation], [role=banner], [role=contentinfo], [hidden]";
    const TEXT_CHARS = 200;
    const base = URL.parse(page.querySelectorAll("base[href]")[0]?.getAttribute("href") ?? "", url)?.href ?? url;
    const found = new Map<string, Link>();
    for (const anchor of page.querySelectorAll("a[href], area[href], frame[src], iframe[src]")) {
      const reference = anchor.getAttribute("href") ?? anchor.getAttribute("src") ?? "";
      const target = URL.parse(reference, base)?.href.split("#")[0];
      if (!target || !/^(https?|ftp|mailto):/.test(target) || target === url.split("#")[0]) continue;
      const labels = [anchor, ...anchor.querySelectorAll("img")].flatMap((each) =>
        ["aria-label", "title", "alt"].map((name) => each.getAttribute(name)),
      );
      const words = anchor.textContent.trim() || (labels.find(Boolean) ?? "");
      const text = words
        .replace(/\s+/g, " ")
        .slice(0, TEXT_CHARS)
        .replace(/\p{Cs}/gu, "");
      const isInMenu = anchor.closest(MENUS) !== null;
      const earlier = found.get(target);
      if (!earlier?.text || (earlier.isInMenu && !isInMenu)) found.set(target, { text, url: target, isInMenu });
    }
    return [...found.values()];
  }
}
