import { HttpError } from "../errors.js";
import { type FoundFile, filesIn, ifBadPath, LISTING, tryOpen } from "../session-files.js";
import type { Session } from "../sessions.js";

/** The format's plain form ends at 4 GiB, and a browser holds the whole download in memory. */
const MAX_BYTES = 2 ** 30;
/** The format has no date outside these years. */
const [EARLIEST, LATEST] = [Date.UTC(1980, 0, 2), Date.UTC(2099, 0, 1)];
const COMPRESSED = /\.(png|jpe?g|gif|webp|avif|mp[34]|zip|gz|xlsx|docx|pptx|parquet)$/i;

type Chunks = AsyncGenerator<Uint8Array, void, void>;

/** Refuses before the first byte, rather than give a zip file that lacks some of what was asked for. */
export async function zipOf(session: Session, filter: { folder?: string; search?: string }): Promise<Chunks> {
  const { folder, search = "" } = filter;
  const found = await filesIn(session.workspace, folder).catch(ifBadPath);
  if (!found) throw new HttpError("not_found", `The session has no folder ${JSON.stringify(folder)}.`);
  if (found.missed.length > 0) {
    const why = `it cannot be read, its name is not UTF-8, or it lies over ${LISTING.depth} levels deep`;
    const message = `A zip file would lack ${JSON.stringify(found.missed[0])}: ${why}. Download one folder at a time.`;
    throw new HttpError("invalid_input", message, "folder");
  }
  const files = found.files.filter(({ name }) => name.toLowerCase().includes(search.toLowerCase()));
  if (found.complete && files.reduce((sum, { stats }) => sum + stats.size, 0) <= MAX_BYTES) return chunksOf(files);
  const limits = `${LISTING.entries} files and folders, and ${MAX_BYTES / 2 ** 30} GiB`;
  throw new HttpError("invalid_input", `A zip file may hold ${limits}. Download one folder at a time.`, "folder");
}

/** Reads no further than its consumer has, and has one file open at a time. */
async function* chunksOf(files: readonly FoundFile[]): Chunks {
  const { Zip, ZipDeflate, ZipPassThrough } = await import("fflate");
  const ready: Uint8Array[] = [];
  const zip = new Zip((error, chunk) => {
    if (error) throw error;
    ready.push(chunk);
  });
  const taken = (): Uint8Array => Buffer.concat(ready.splice(0));
  for (const file of files) {
    const opened = await tryOpen(file);
    if (!opened) continue;
    try {
      const { size, mtimeMs, mode } = opened.stats;
      // On Windows a backslash would be a step in the path, and `..\` one out of the folder.
      const name = file.name.replaceAll("\\", "_");
      const entry = COMPRESSED.test(name) ? new ZipPassThrough(name) : new ZipDeflate(name, { level: 3 });
      const mtime = Math.min(Math.max(mtimeMs, EARLIEST), LATEST);
      zip.add(Object.assign(entry, { mtime, os: 3, attrs: (mode & 0o100777) << 16 }));
      for await (const chunk of size > 0 ? opened.handle.createReadStream({ end: size - 1, autoClose: false }) : []) {
        entry.push(chunk);
        yield taken();
      }
      entry.push(new Uint8Array(), true);
    } finally {
      await opened.handle.close();
    }
  }
  zip.end();
  yield taken();
}
