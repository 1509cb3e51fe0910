import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { type FileHandle, mkdir, stat } from "node:fs/promises";
import { basename, dirname } from "node:path";
import { z } from "zod";
import { TSManusError } from "../../../core/errors.js";
import type { TransferOptions } from "../download.js";
import { makeFile, writeAt } from "../partial-file.js";
import { modelMetadata, readConfig, targetTensors } from "./architecture.js";
import { ggufHeader } from "./gguf.js";
import { cutIntoPieces, type Piece, PieceConverter } from "./pieces.js";
import { Repository, Unsupported } from "./repository.js";
import { findShards, type Shard, ShardReader } from "./safetensors.js";
import { vocabularyMetadata } from "./vocabulary.js";

const NO_CHECKPOINT = "the hub has no safetensors checkpoint of that name";

interface Plan {
  readonly header: Buffer;
  readonly parts: readonly { readonly shard: Shard; readonly pieces: readonly Piece[] }[];
  /** That of the GGUF file. */
  readonly size: number;
}

/**
 * Makes a quantised GGUF file at `path` from the safetensors checkpoint in `repo`. The weights are converted as they
 * arrive and are written in the same order, so the length of a partial file tells where to go on.
 */
export async function convert(repo: string, path: string, options: TransferOptions): Promise<void> {
  const plan = await makePlan(repo, options).catch((cause: unknown) => {
    if (!(cause instanceof Unsupported)) throw cause;
    const advice = "Name a GGUF file instead, as in hf:owner/repo/file.gguf.";
    throw new TSManusError("invalid_config", `Cannot convert ${repo}: ${cause.message}. ${advice}`, { cause });
  });
  await mkdir(dirname(path), { recursive: true });
  const versions = plan.parts.map(({ shard }) => shard.version);
  await makeFile(path, {
    version: JSON.stringify([createHash("sha256").update(plan.header).digest("hex"), versions]),
    fill: (file) => fill(file, plan, options, () => existsSync(path)),
    async check(partial: string): Promise<void> {
      if ((await stat(partial)).size !== plan.size) throw new Error("the converted file is incomplete");
    },
  });
}

/** Reads all but the weights, so that nothing large is fetched for a checkpoint that will be refused. */
async function makePlan(repo: string, options: TransferOptions): Promise<Plan> {
  const repository = new Repository(repo, options);
  const json = await repository.json("config.json", z.record(z.string(), z.unknown()));
  if (!json) throw new Unsupported(NO_CHECKPOINT);
  const config = readConfig(json);
  const shards = await findShards(repository);
  if (!shards) throw new Unsupported(NO_CHECKPOINT);
  const targets = targetTensors(
    config,
    shards.flatMap((shard) => shard.tensors),
  );
  const metadata = { ...modelMetadata(basename(repo), config), ...(await vocabularyMetadata(repository, config)) };
  const header = ggufHeader(metadata, [...targets.values()]);

  let size = header.length;
  const parts = shards.map((shard) => ({
    shard,
    pieces: shard.tensors.flatMap((source) => {
      const target = targets.get(source);
      const pieces = target ? cutIntoPieces(source, target, size) : [];
      size = pieces.at(-1)?.to.end ?? size;
      return pieces;
    }),
  }));
  return { header, parts, size };
}

async function fill(file: FileHandle, plan: Plan, options: TransferOptions, isMade: () => boolean): Promise<void> {
  const written = (await file.stat()).size;
  if (written < plan.header.length) await writeAt(file, plan.header, 0);
  const total = plan.parts.reduce((sum, { shard }) => sum + shard.size, 0);
  const report = (downloaded: number): void => options.onProgress({ downloaded, total, convertedSize: plan.size });
  const converter = new PieceConverter();
  let before = 0;
  for (const { shard, pieces } of plan.parts) {
    const left = pieces.filter((piece) => piece.to.end > written);
    if (left[0]) {
      const from = left.length === pieces.length ? 0 : left[0].from.start;
      const reader = new ShardReader(shard.url, shard.version, options, from);
      try {
        report(before + from);
        for (const piece of left) {
          options.signal.throwIfAborted();
          if (isMade()) throw new Error("another process has made the file");
          const bytes = await converter.convert(piece, reader);
          // Before the last piece is written, or a later attempt could take a damaged shard for done.
          if (piece === left.at(-1)) await reader.verify(shard.size);
          await writeAt(file, bytes, piece.to.start);
          report(before + (piece === left.at(-1) ? shard.size : piece.from.end));
        }
      } finally {
        reader.close();
      }
    }
    before += shard.size;
  }
}
