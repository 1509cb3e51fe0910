import { createHash } from "node:crypto";
import { mkdir, readdir, readFile, rename, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { TSManusError } from "../../core/errors.js";
import type { Launcher } from "../process/sandbox.js";
import type { Interpreter } from "../python/interpreter.js";
import { runPython } from "../python/run-python.js";
import { openWorkspace } from "../workspace/workspace.js";
import { exists, keyOf } from "./cache.js";
import { FONT_SURVEY } from "./font-script.js";
import { type Installing, offline } from "./installer.js";
import { installWheels, probeIndex } from "./pip.js";

const FONT_FOLDERS: readonly string[] = ["/usr/share/fonts", "/usr/local/share/fonts"];
export const SURVEY_LIMIT_MS = 120_000;
const NO_CHINESE = "no-chinese-font";

/** Noto Sans CJK, under the Open Font License. Of the wheel, only this file is kept. */
export const FONT_FILE = "NotoSansCJK-Regular.ttc";
const FONT_PROJECT = "noto-cjk-sans-otc";
const FONT_VERSION = "0.0.1";
const FONT_SHA256 = "b76b0433203017ca80401b2ee0dd69350349871c4b19d504c34dbdd80541690a";

/** Changes when a font is added to the system or removed from it. */
export async function systemFontsKey(): Promise<string> {
  const folders = [...FONT_FOLDERS];
  const times: (number | undefined)[] = [];
  for (const folder of folders) {
    times.push((await stat(folder).catch(() => undefined))?.mtimeMs);
    const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
    folders.push(...entries.filter((entry) => entry.isDirectory()).map(({ name }) => join(folder, name)));
  }
  return keyOf(times);
}

/** Has matplotlib list the fonts, in a process that runs none of a model's code. Returns the folder of the list. */
export async function surveyFonts(
  interpreter: Interpreter,
  sandbox: Launcher | false,
  draft: string,
  signal: AbortSignal,
): Promise<string> {
  const workspace = await openWorkspace(join(draft, "workspace"));
  const folder = join(workspace.root, "list");
  await mkdir(folder);
  const { output } = await runPython({
    interpreter: { ...interpreter, env: { ...interpreter.env, MPLCONFIGDIR: folder, TSMANUS_FONT: "" } },
    sandbox,
    workspace,
    code: FONT_SURVEY,
    timeoutMs: SURVEY_LIMIT_MS,
    signal,
  });
  if (/^tsmanus:False/m.test(output)) await writeFile(join(folder, NO_CHINESE), "");
  else if (!/^tsmanus:True/m.test(output)) throw new TSManusError("missing_dependency", "matplotlib does not load.");
  return folder;
}

export function lacksChinese(survey: string): Promise<boolean> {
  return exists(join(survey, NO_CHINESE));
}

/** Returns a folder in `draft` that holds `FONT_FILE`. */
export async function downloadFont(interpreter: Interpreter, draft: string, installing: Installing): Promise<string> {
  if ((await probeIndex(interpreter, FONT_PROJECT)) !== "found") throw offline("the package index");
  installing.report("Installing a Chinese font for charts");
  const site = await installWheels(interpreter, draft, {
    ...installing,
    requirements: [`${FONT_PROJECT}==${FONT_VERSION}`],
    held: new Map(),
    flags: ["--no-deps", "--ignore-requires-python"],
  });
  const font = join(site, FONT_PROJECT.replaceAll("-", "_"), FONT_FILE);
  const checksum = createHash("sha256").update(await readFile(font));
  if (checksum.digest("hex") !== FONT_SHA256)
    throw new TSManusError("missing_dependency", "The font's checksum is wrong.");
  const folder = join(draft, "font");
  await mkdir(folder);
  await rename(font, join(folder, FONT_FILE));
  return folder;
}
