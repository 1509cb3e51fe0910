export type Target = { readonly url: string } | { readonly path: string };

const WEB_PROTOCOLS: readonly string[] = ["https:", "http:", "mailto:"];

/** What a link in model text points to: a web address, a file of the workspace, or nothing that may be opened. */
export function targetOf(href: string): Target | undefined {
  if (URL.canParse(href)) {
    const url = new URL(href);
    return WEB_PROTOCOLS.includes(url.protocol) ? { url: url.href } : undefined;
  }
  const path = decoded(href).replace(/^(\.\/)+/, "");
  const leavesWorkspace = path.split(/[/\\]/).some((name) => ["", ".", ".."].includes(name));
  return leavesWorkspace || path.startsWith("#") ? undefined : { path };
}

function decoded(href: string): string {
  try {
    return decodeURIComponent(href);
  } catch {
    return href;
  }
}

/** Not SVG: opened from a `blob:` URL, it would be a page of our origin. */
export function imageTypeOf(path: string): string | undefined {
  const ending = /\.(png|jpe?g|gif|webp|avif|bmp)$/i.exec(path)?.[1]?.toLowerCase();
  return ending && `image/${ending === "jpg" ? "jpeg" : ending}`;
}
