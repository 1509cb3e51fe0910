import { buffer } from "node:stream/consumers";
import type { ContentBlock } from "@modelcontextprotocol/server";
import { z } from "zod";
import { readImage } from "../../core/images.js";
import { decode } from "../../toolkit/editor/text-file.js";
import { HttpError } from "../errors.js";
import { Id } from "../schemas.js";
import { openFile } from "../session-files.js";
import { Session } from "../sessions.js";
import { type McpTool, mcpTool, Text } from "./tool.js";

/** JSON may write a byte as six characters, and a client on stdio takes a message of 10 MiB. */
const MAX_BYTES = 2 ** 20;

function contentOf(bytes: Buffer, uri: string): ContentBlock {
  const text = decode(bytes);
  if (text !== undefined) return { type: "text", text };
  const image = readImage({ data: bytes });
  if (typeof image !== "string") return { type: "image", mimeType: image.mediaType, data: image.data };
  return { type: "resource", resource: { uri, mimeType: "application/octet-stream", blob: bytes.toString("base64") } };
}

export const FILE_TOOL: McpTool = mcpTool({
  name: "read_file",
  description: "Reads a file that a run has made, such as one of its `files`.",
  input: z.strictObject({ sessionId: Id, path: Text.describe("Relative to the session's workspace") }),
  isReadOnly: true,
  async call({ caller }, { sessionId, path }) {
    const file = await openFile(await Session.visible(caller, sessionId), path);
    if (file.size > MAX_BYTES) {
      await file.handle.close();
      const problem = `The file has ${file.size} bytes, and the limit is ${MAX_BYTES}.`;
      throw new HttpError("invalid_input", `${problem} Your user can download it from the TSManus console.`);
    }
    const bytes = await buffer(file.handle.createReadStream({ end: MAX_BYTES - 1 }));
    const uri = `tsmanus://sessions/${encodeURIComponent(sessionId)}/files/${encodeURIComponent(file.path)}`;
    return { content: [contentOf(bytes, uri)] };
  },
});
