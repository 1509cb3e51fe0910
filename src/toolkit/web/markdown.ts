export interface Html {
  readonly html: string;
  readonly url: string;
  /** Keeps menus, sidebars and footers. */
  readonly isWhole: boolean;
}

export interface Article {
  readonly title: string;
  readonly markdown: string;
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
  const options = { markdown: true, useAsync: false, ...(isWhole && everything) };
  const { title, content } = await Defuddle(document, url, options);
  return { title, markdown: content.replace(/\(data:[^)]*\)/g, "()") };
}
