import type { FileHandle } from "node:fs/promises";
import { basename, extname } from "node:path";
import { z } from "zod";
import { limitedBody } from "../input.js";
import { type Route, route } from "../route.js";
import { FileInfo } from "../schemas.js";
import { deleteFile, listFiles, openFile, saveFile } from "../session-files.js";
import { Session } from "../sessions.js";

const BYTES = "application/octet-stream";

/** No type that can hold script is ever named: a page that makes a `blob:` URL of the body keeps only the type. */
const IMAGE_TYPES: ReadonlyMap<string, string> = new Map([
  [".png", "image/png"],
  [".jpg", "image/jpeg"],
  [".jpeg", "image/jpeg"],
  [".gif", "image/gif"],
  [".webp", "image/webp"],
]);

function attachment(name: string): string {
  const plain = name.replace(/[^\w. -]/gu, "_");
  const exact = encodeURIComponent(name).replace(/['()*]/g, (sign) => `%${sign.charCodeAt(0).toString(16)}`);
  return `attachment; filename="${plain}"; filename*=UTF-8''${exact}`;
}

/** Not `Readable.toWeb`, which on Node 20 reads far ahead, and can throw uncaught when its reader cancels. */
function bodyOf(handle: FileHandle, size: number): ReadableStream<Uint8Array> {
  const file = handle.createReadStream({ end: size - 1 });
  const chunks = file[Symbol.asyncIterator]();
  return new ReadableStream({
    async pull(body): Promise<void> {
      const { done, value } = await chunks.next();
      if (done) body.close();
      else body.enqueue(value);
    },
    cancel: () => void file.destroy(),
  });
}

export const FILE_ROUTES: readonly Route[] = [
  route({
    method: "get",
    path: "/v1/sessions/{id}/files",
    summary: "List the files of a session's workspace",
    answer: z.object({ files: z.array(FileInfo), complete: z.boolean() }),
    handle: async ({ caller, params }) => listFiles(await Session.visible(caller, params.id)),
  }),
  route({
    method: "get",
    path: "/v1/sessions/{id}/files/{path}",
    summary: "Download a file",
    answer: BYTES,
    async handle({ caller, params, http }) {
      const { handle, path, size } = await openFile(await Session.visible(caller, params.id), params.path);
      const headers = {
        "content-type": IMAGE_TYPES.get(extname(path).toLowerCase()) ?? BYTES,
        "content-length": String(size),
        "content-disposition": attachment(basename(path)),
      };
      if (size > 0 && http.req.method !== "HEAD") return new Response(bodyOf(handle, size), { headers });
      await handle.close();
      return new Response(null, { headers });
    },
  }),
  route({
    method: "put",
    path: "/v1/sessions/{id}/files/{path}",
    summary: "Upload a file, also before the session's first run",
    body: "bytes",
    answer: FileInfo,
    async handle({ caller, params, http, settings }) {
      const bytes = limitedBody(http.req.raw, settings.limits.maxUploadBytes);
      const session = await Session.find(caller, params.id);
      await session.claim();
      return saveFile(session, params.path, bytes);
    },
  }),
  route({
    method: "delete",
    path: "/v1/sessions/{id}/files/{path}",
    summary: "Delete a file",
    answer: z.object({ path: z.string() }),
    handle: async ({ caller, params }) => ({
      path: await deleteFile(await Session.visible(caller, params.id), params.path),
    }),
  }),
];
