import { attachmentList } from "../../../src/core/attachments.js";

const HEADING = `\n\n${attachmentList([])}`;

/** A title is the start of the input, which may reach into the list. */
export function titleOf({ title }: { readonly title: string }): string {
  const start = title.lastIndexOf("\n\nFiles");
  const isList = start > 0 && HEADING.startsWith(title.slice(start, start + HEADING.length));
  return isList ? title.slice(0, start) : title;
}

export function nameOf({ name }: { readonly name: string }): string {
  return titleOf({ title: name }).replace(/\s+/g, " ");
}

/** The name, with a number if one of the files has it. Some file systems ignore letter case. */
export function freeName(name: string, files: readonly { readonly name: string }[]): string {
  const taken = new Set(files.map((file) => file.name.toLowerCase()));
  let free = name;
  for (let number = 2; taken.has(free.toLowerCase()); number++)
    free = name.replace(/(?<=.)(\.[^.]*)?$/, `-${number}$&`);
  return free;
}
