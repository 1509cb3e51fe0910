import { existsSync } from "node:fs";
import { open } from "node:fs/promises";
import { messageOf, TSManusError } from "../../core/errors.js";
import { download, type TransferOptions } from "./download.js";
import { hubUrl, pathOf, type Source } from "./source.js";

/** The path of the model's file, which is downloaded or converted first where it has to be. */
export async function modelFile(
  source: Source,
  cacheDir: string | undefined,
  options: TransferOptions,
): Promise<string> {
  if (source.kind === "file") {
    await checkGguf(source.path).catch((error: NodeJS.ErrnoException) => {
      const problem = error.code === "ENOENT" ? "there is no such file" : messageOf(error);
      throw new TSManusError("invalid_config", `Cannot use ${source.path} as a model: ${problem}.`, { cause: error });
    });
    return source.path;
  }

  const path = pathOf(source, cacheDir);
  if (existsSync(path)) return path;
  const url = hubUrl(source, process.env.HF_ENDPOINT);
  try {
    if (source.converted) await (await import("./convert/index.js")).convert(source.repo, path, options);
    else await download(url, path, { ...options, check: checkGguf });
    return path;
  } catch (error) {
    options.signal.throwIfAborted();
    if (error instanceof TSManusError) throw error;
    const what = source.converted ? source.repo : `${source.repo}/${source.file}`;
    throw new TSManusError(
      "model_error",
      `Cannot download ${what} from ${url.host}: ${messageOf(error)}. Set HF_ENDPOINT to a ` +
        "mirror, use a GGUF file (--model local:PATH), or set a provider's key such as ARK_API_KEY.",
      { cause: error },
    );
  }
}

async function checkGguf(path: string): Promise<void> {
  const file = await open(path);
  try {
    if ((await file.stat()).isDirectory()) throw new Error("it is a folder, not a GGUF file");
    const { buffer } = await file.read(Buffer.alloc(4), 0, 4, 0);
    if (buffer.toString("latin1") !== "GGUF") throw new Error("it is not a GGUF file");
  } finally {
    await file.close();
  }
}
