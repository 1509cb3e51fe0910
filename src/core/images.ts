import { isRecord } from "./json.js";
import type { ImagePart, Message } from "./messages.js";

/** The least that the large providers take. */
const MAX_IMAGE_BYTES = 5 * 1024 * 1024;
export const MAX_IMAGES = 20;

/** How each kind of file begins, read as Latin-1. */
const SIGNATURES: readonly (readonly [ImagePart["mediaType"], RegExp])[] = [
  ["image/png", /^\x89PNG\r\n/],
  ["image/jpeg", /^\xff\xd8\xff/],
  ["image/gif", /^GIF8[79]a/],
  ["image/webp", /^RIFF.{4}WEBP/s],
];

export function isImageLike(value: unknown): value is Record<string, unknown> {
  return isRecord(value) && value.type === "image" && "data" in value;
}

/**
 * A clean copy, or the reason why it is no image. The type is taken from the bytes, because an image that a
 * provider refuses would spoil every later request of its session.
 */
export function readImage({ data }: Record<string, unknown>): ImagePart | string {
  const bytes = typeof data === "string" ? Buffer.from(data.replace(/^data:[^,]*,/, ""), "base64") : data;
  if (!(bytes instanceof Uint8Array)) return "its data must be base64 text";
  if (bytes.length > MAX_IMAGE_BYTES) return `it has ${bytes.length} bytes, and the limit is ${MAX_IMAGE_BYTES}`;
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const [mediaType] = SIGNATURES.find(([, signature]) => signature.test(buffer.toString("latin1", 0, 12))) ?? [];
  return mediaType
    ? { type: "image", mediaType, data: buffer.toString("base64") }
    : "it is not a PNG, JPEG, GIF or WebP file";
}

export function imagesOf(message: Message): readonly ImagePart[] {
  if (message.role === "tool") return message.images ?? [];
  if (message.role === "assistant" || typeof message.content === "string") return [];
  return message.content.filter((part) => part.type === "image");
}
