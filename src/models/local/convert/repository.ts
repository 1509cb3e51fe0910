import type { z } from "zod";
import { type RequestOptions, request, StatusError } from "../hub.js";
import { hubUrl } from "../source.js";

/** The largest tokenizers take about 35 MB. */
const MAX_JSON_BYTES = 100_000_000;

/** The checkpoint is not one that can be converted. The message says why. */
export class Unsupported extends Error {}

/** The small files of a repository on the hub. */
export class Repository {
  readonly options: RequestOptions;
  readonly #repo: string;

  constructor(repo: string, options: RequestOptions) {
    this.#repo = repo;
    this.options = options;
  }

  url(file: string): URL {
    return hubUrl({ repo: this.#repo, file }, process.env.HF_ENDPOINT);
  }

  /** Gives nothing if there is no such file. */
  async text(file: string): Promise<string | undefined> {
    const reply = await request(this.url(file), 0, this.options).catch(ifMissing);
    if (!reply) return undefined;
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of reply.body as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (Math.max(size, reply.total) > MAX_JSON_BYTES) {
        throw new Unsupported(`${file} is larger than ${MAX_JSON_BYTES / 1e6} MB`);
      }
      chunks.push(chunk);
    }
    return new TextDecoder().decode(Buffer.concat(chunks));
  }

  async json<T>(file: string, schema: z.ZodType<T>): Promise<T | undefined> {
    const text = await this.text(file);
    return text === undefined ? undefined : checked(file, parseJson(file, text), schema);
  }
}

export function ifMissing(error: unknown): undefined {
  if (error instanceof StatusError && error.status === 404) return undefined;
  throw error;
}

export function parseJson(file: string, text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw new Error(`${file} is not JSON`, { cause });
  }
}

export function checked<T>(file: string, value: unknown, schema: z.ZodType<T>): T {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const [issue] = error.issues;
  throw new Unsupported(
    `${file} has no usable ${JSON.stringify(issue?.path.join(".") || "content")} (${issue?.message})`,
  );
}
