import { homedir } from "node:os";
import { basename, join, resolve } from "node:path";
import { TSManusError } from "../../core/errors.js";

export interface FileSource {
  readonly kind: "file";
  readonly name: string;
  readonly path: string;
}

export interface HubSource {
  readonly kind: "hub";
  readonly name: string;
  /** `owner/repo`. */
  readonly repo: string;
  /** The path within the repository's folder in the cache. */
  readonly file: string;
  /** The repository holds a safetensors checkpoint, from which the file is made. Otherwise it holds the file. */
  readonly converted: boolean;
}

export type Source = FileSource | HubSource;

/** No step of the path starts with a dot, so a name cannot lead out of the cache. */
const HUB_NAME = /^hf:(\w[\w.-]*\/\w[\w.-]*)\/((?:\w[\w.+-]*\/)*\w[\w.+-]*\.gguf)$/i;
const REPO_NAME = /^hf:(\w[\w.-]*\/(\w[\w.-]*))\/?$/i;
const SHARD = /-\d{5}-of-\d{5}\.gguf$/i;

export function parseSource(model: string): Source {
  if (typeof model !== "string" || !model.trim()) throw refusal("is empty");
  const name = basename(model).replace(/\.gguf$/i, "");
  if (!/^(hf:|https?:\/\/)/i.test(model)) {
    // A shell does not expand the tilde in `local:~/model.gguf`.
    return { kind: "file", name, path: resolve(/^~[/\\]/.test(model) ? join(homedir(), model.slice(2)) : model) };
  }
  const [, checkpoint, title] = REPO_NAME.exec(model) ?? [];
  if (checkpoint && title) {
    if (/[-_.]gguf$/i.test(title)) {
      const problem = `${checkpoint} holds GGUF files. Name one of them, as in hf:owner/repo/file.gguf.`;
      throw new TSManusError("invalid_config", problem);
    }
    return { kind: "hub", name: `${title}-Q4_0`, repo: checkpoint, file: `${title}-Q4_0.gguf`, converted: true };
  }
  const [, repo, file] = HUB_NAME.exec(model) ?? [];
  if (!repo || !file) throw refusal(`cannot be ${JSON.stringify(model)}`);
  if (SHARD.test(file)) {
    throw new TSManusError("invalid_config", `${file} is one part of many. Download them all, and name the first.`);
  }
  return { kind: "hub", name, repo, file, converted: false };
}

export function defaultCacheDir(env: NodeJS.ProcessEnv, platform: NodeJS.Platform, home: string): string {
  const usual = platform === "darwin" ? join(home, "Library", "Caches") : join(home, ".cache");
  return join(env.XDG_CACHE_HOME || (platform === "win32" && env.LOCALAPPDATA) || usual, "tsmanus", "models");
}

/** Where the model's file is, or will be once it is downloaded. */
export function pathOf(source: Source, cacheDir: string | undefined): string {
  if (source.kind === "file") return source.path;
  return resolve(cacheDir ?? defaultCacheDir(process.env, process.platform, homedir()), source.repo, source.file);
}

export function hubUrl(source: Pick<HubSource, "repo" | "file">, endpoint: string | undefined): URL {
  const base = (endpoint?.trim() || "https://huggingface.co").replace(/\/+$/, "");
  const url = URL.parse(`${base}/${source.repo}/resolve/main/${source.file}`);
  if (url?.protocol === "https:" || url?.protocol === "http:") return url;
  throw new TSManusError("invalid_config", "HF_ENDPOINT must be a URL that starts with https:// or http://.");
}

function refusal(problem: string): TSManusError {
  return new TSManusError(
    "invalid_config",
    `The name of a local model ${problem}. Give the path of a GGUF file, hf:owner/repo/file.gguf, or hf:owner/repo for a safetensors checkpoint.`,
  );
}
