import { imageTypeOf } from "./links.js";

export const nameOf = (path: string): string => path.slice(path.lastIndexOf("/") + 1);
export const folderOf = (path: string): string => path.slice(0, Math.max(0, path.lastIndexOf("/")));
export const endingOf = (path: string): string => /\.([^./]+)$/.exec(path)?.[1]?.toLowerCase() ?? "";
export const isImage = (path: string): boolean => imageTypeOf(path) !== undefined || endingOf(path) === "svg";

/** A link in a file of `folder`, as a link from the top of the workspace. One that leads out keeps its `..`. */
export function fromFolder(folder: string | undefined, href: string): string {
  if (folder === undefined || URL.canParse(href) || /^([/#?]|$)/.test(href)) return href;
  const names = folder ? folder.split("/").map(encodeURIComponent) : [];
  for (const name of href.replace(/[?#].*/s, "").split("/")) {
    if (name === ".." && names.length > 0 && names.at(-1) !== "..") names.pop();
    else if (name !== ".") names.push(name);
  }
  return names.map(withoutStrayPercent).join("/");
}

/** `100%.png` is meant as it is written, and must not keep the rest of the path from being decoded. */
function withoutStrayPercent(name: string): string {
  return name.replace(/%(?![\da-f]{2})/gi, "%25");
}
