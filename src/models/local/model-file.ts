import { existsSync } from "node:fs";
import { open } from "node:fs/promises";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { messageOf, TSManusError } from "../../core/errors.js";
import { type DownloadOptions, download } from "./download.js";
import { defaultCacheDir, hubUrl, type Source } from "./source.js";

/** The path of the model's file, which is downloaded first where it has to be. */
export async function modelFile(
  source: Source,
  cacheDir: string | undefined,
  options: Pick<DownloadOptions, "signal" | "onProgress">,
): Promise<string> {
  if (source.kind === "file") {
    await checkGguf(source.path).catch((error: NodeJS.ErrnoException) => {
      const problem = error.code === "ENOENT" ? "there is no such file" : messageOf(error);
      throw new TSManusError("invalid_config", `Cannot use ${source.path} as a model: ${problem}.`, { cause: error });
    });
    return source.path;
  }

  const path = resolve(cacheDir ?? defaultCacheDir(process.env, process.platform, homedir()), source.repo, source.file);
  if (existsSync(path)) return path;
  const url = hubUrl(source, process.env.HF_ENDPOINT);
  try {
    await download(url, path, { ...options, check: checkGguf });
    return path;
  } catch (error) {
    options.signal.throwIfAborted();
    throw new TSManusError(
      "model_error",
      `Cannot download ${source.repo}/${source.file} from ${url.host}: ${messageOf(error)}. Set HF_ENDPOINT to a ` +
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
