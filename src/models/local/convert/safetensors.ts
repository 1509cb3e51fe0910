import { createHash, type Hash } from "node:crypto";
import { z } from "zod";
import { checkUnchanged, type FileVersion, type Reply, type RequestOptions, request } from "../hub.js";
import { DamagedError, WRONG_HASH } from "../partial-file.js";
import { weightCount } from "./gguf.js";
import { SOURCE_BYTES, type SourceType } from "./quantize.js";
import { checked, ifMissing, parseJson, type Repository, Unsupported } from "./repository.js";

const MAX_HEADER_BYTES = 10_000_000;

export interface SourceTensor {
  readonly name: string;
  readonly type: SourceType;
  readonly shape: readonly number[];
  /** Where its weights start in the shard. */
  readonly start: number;
}

/** One safetensors file of a checkpoint. */
export interface Shard {
  readonly url: URL;
  readonly version: FileVersion;
  readonly size: number;
  /** In the order in which they are stored. */
  readonly tensors: readonly SourceTensor[];
}

const Index = z.object({ weight_map: z.record(z.string(), z.string().regex(/^\w[\w.-]*$/)) });
const Count = z.int().nonnegative();
const Entries = z.record(
  z.string(),
  z.object({ dtype: z.string(), shape: z.array(Count), data_offsets: z.tuple([Count, Count]) }),
);

/** Reads only the headers. Gives nothing if the repository has no safetensors. */
export async function findShards(repository: Repository): Promise<Shard[] | undefined> {
  const index = await repository.json("model.safetensors.index.json", Index);
  const files = index ? [...new Set(Object.values(index.weight_map))].sort() : ["model.safetensors"];
  const shards: Shard[] = [];
  for (const file of files) {
    const shard = await readHeader(file, repository.url(file), repository.options).catch(ifMissing);
    if (!shard && index) throw new Unsupported(`it lacks ${file}`);
    if (!shard) return undefined;
    shards.push(shard);
  }
  return shards;
}

async function readHeader(file: string, url: URL, options: RequestOptions): Promise<Shard> {
  const reader = new ShardReader(url, undefined, options);
  try {
    const length = Number((await reader.read(0, Buffer.alloc(8))).readBigUInt64LE());
    if (length > MAX_HEADER_BYTES) throw new Error(`${file} is not a safetensors file`);
    const text = (await reader.read(8, Buffer.alloc(length))).toString();
    const { __metadata__: _, ...header } = Object(parseJson(file, text));
    const entries = Object.entries(checked(file, header, Entries));
    entries.sort(([, a], [, b]) => a.data_offsets[0] - b.data_offsets[0]);

    let size = 8 + length;
    const tensors = entries.map(([name, { dtype, shape, data_offsets: offsets }]): SourceTensor => {
      if (!Object.hasOwn(SOURCE_BYTES, dtype)) {
        throw new Unsupported(`its weights are of type ${JSON.stringify(dtype)}, not BF16, F16 or F32`);
      }
      const tensor = { name, type: dtype as SourceType, shape, start: size };
      size += weightCount(shape) * SOURCE_BYTES[tensor.type];
      if (8 + length + offsets[0] !== tensor.start || 8 + length + offsets[1] !== size) {
        throw new Unsupported(`in ${file}, the size of ${JSON.stringify(name)} does not fit its shape`);
      }
      return tensor;
    });
    const version = reader.version as FileVersion;
    if (version.total > 0 && version.total !== size) throw new Error(`${file} is not as long as its header says`);
    return { url, version, size, tensors };
  } finally {
    reader.close();
  }
}

/** Reads a remote file forwards. It takes up a broken connection again for as long as each one gets further. */
export class ShardReader {
  version: FileVersion | undefined;
  readonly #url: URL;
  readonly #options: RequestOptions;
  #reply: Reply | undefined;
  #chunks: AsyncIterator<Buffer> | undefined;
  /** The last bytes that arrived, and where in the file they end. */
  #chunk: Buffer = Buffer.alloc(0);
  #end = 0;
  /** Where the present connection took up the file. */
  #resumedAt = 0;
  readonly #hash: Hash | undefined;

  /** With `from` at 0, the file's hash can be checked. */
  constructor(url: URL, version: FileVersion | undefined, options: RequestOptions, from: number = 0) {
    this.#url = url;
    this.version = version;
    this.#options = options;
    this.#end = from;
    this.#hash = from === 0 && version?.sha256 ? createHash("sha256") : undefined;
  }

  /** Fills `target` from `position`, which is not before the end of the last read. */
  async read(position: number, target: Buffer): Promise<Buffer> {
    for (let filled = 0; filled < target.length; ) {
      const ahead = this.#end - (position + filled);
      if (ahead > 0) filled += this.#chunk.copy(target, filled, this.#chunk.length - ahead);
      else await this.#advance();
    }
    return target;
  }

  /** Reads to the end of a file of this size, and checks its hash. */
  async verify(size: number): Promise<void> {
    if (!this.#hash) return;
    while (this.#end < size) await this.#advance();
    if (this.#hash.digest("hex") !== this.version?.sha256) throw new DamagedError(WRONG_HASH);
  }

  close(): void {
    this.#reply?.body.destroy();
    this.#chunks = undefined;
  }

  async #advance(): Promise<void> {
    this.#chunks ??= await this.#connect();
    try {
      const { done, value } = await this.#chunks.next();
      if (done) throw new Error("the server stopped before the end");
      this.#chunk = value;
      this.#end += value.length;
      this.#hash?.update(value);
    } catch (error) {
      this.close();
      if (this.#end === this.#resumedAt || this.#options.signal.aborted) throw error;
    }
  }

  async #connect(): Promise<AsyncIterator<Buffer>> {
    this.#resumedAt = this.#end;
    this.#reply = await request(this.#url, this.#end, this.#options);
    const { body, start, ...version } = this.#reply;
    this.version ??= version;
    checkUnchanged(this.version, version);
    return skipping(this.#end - start, body);
  }
}

/** For a server that ignores ranges. */
async function* skipping(count: number, chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let left = count;
  for await (const chunk of chunks) {
    yield chunk.subarray(left);
    left = Math.max(0, left - chunk.length);
  }
}
