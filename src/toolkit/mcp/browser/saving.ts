import { lstat, readFile } from "node:fs/promises";
import { basename, join, parse } from "node:path";
import { messageOf, TSManusError } from "../../../core/errors.js";
import { head } from "../../../core/text.js";
import type { ToolContext } from "../../../core/tool.js";
import { MAX_DOCUMENT_BYTES } from "../../documents/format.js";
import { fileToChange } from "../../editor/paths.js";
import { saveBytes } from "../../web/save.js";
import type { Files } from "../../workspace/files.js";

const MAX_STEM_CHARS = 60;

/** The image format that a screenshot's file name asks for. Throws if it cannot be saved there. */
export async function formatFor(filename: string, ctx: ToolContext, files: Files | undefined): Promise<string> {
  if (!files) throw new TSManusError("invalid_input", "This agent has no workspace. Leave filename out.");
  const format = /\.(png|jpe?g|webp)$/i.exec(filename)?.[1]?.toLowerCase().replace("jpg", "jpeg");
  if (!format) throw new TSManusError("invalid_input", "filename must end in .png, .jpg or .webp.");
  await fileToChange(await files.workspaceOf(ctx), filename);
  return format;
}

export function saveScreenshot(
  { data, mimeType }: { readonly data: string; readonly mimeType: string },
  filename: string | undefined,
  ctx: ToolContext,
  files: Files,
): Promise<string> {
  const path = filename ?? `screenshots/page.${mimeType.replace("image/", "")}`;
  return save("The screenshot", Buffer.from(data, "base64"), { path, isNamed: !!filename }, ctx, files);
}

/** A page chooses the name, so the file goes into a folder for downloads and replaces nothing. */
export async function saveDownload(
  path: string,
  size: number,
  ctx: ToolContext,
  files: Files | undefined,
): Promise<string> {
  const { name, ext } = parse(basename(path).replace(/^\.+/, "") || "download");
  const what = `The download ${name}${ext}`;
  if (!files) return `${what} was not kept: this agent has no workspace.`;
  if (size > MAX_DOCUMENT_BYTES) return `${what} was not kept: it is larger than ${MAX_DOCUMENT_BYTES} bytes.`;
  const place = { path: `downloads/${head(name, MAX_STEM_CHARS)}${ext}`, isNamed: false };
  return save(what, await readFile(path), place, ctx, files);
}

/** Says what became of the file. It does not throw, since the page has been acted on by now. */
async function save(
  what: string,
  bytes: Buffer,
  { path: wanted, isNamed }: { readonly path: string; readonly isNamed: boolean },
  ctx: ToolContext,
  files: Files,
): Promise<string> {
  try {
    const workspace = await files.workspaceOf(ctx);
    let path = wanted;
    for (let copy = 2; !isNamed && (await lstat(join(workspace.root, path)).catch(() => false)); copy++) {
      path = wanted.replace(/(\.[^./]*)?$/, `-${copy}$&`);
    }
    return await saveBytes(ctx, { ...files, workspace, path, isIncidental: !isNamed }, bytes);
  } catch (error) {
    return `${what} could not be saved: ${messageOf(error)}`;
  }
}
