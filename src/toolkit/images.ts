import { TSManusError } from "../core/errors.js";
import type { ImagePart } from "../core/messages.js";
import { isolated } from "./process/isolated.js";

/** Providers scale a larger image down to about this. */
const MAX_SIDE = 1568;
const MAX_MEGAPIXELS = 120;

interface Question {
  readonly bytes: Uint8Array;
  readonly maxSide: number;
  readonly maxMegapixels: number;
}

/**
 * A PNG, JPEG, GIF, WebP or BMP file as an image that any model takes: upright, on white, and of at most 1,568 pixels
 * each way. It is always encoded anew, so neither damage nor metadata is passed on. Other bytes are `invalid_input`.
 */
export async function scaledImage(bytes: Uint8Array, signal?: AbortSignal): Promise<ImagePart> {
  try {
    return await isolated(scale, { bytes, maxSide: MAX_SIDE, maxMegapixels: MAX_MEGAPIXELS }, signal);
  } catch (cause) {
    if (!(cause instanceof TSManusError) || signal?.aborted) throw cause;
    throw new TSManusError("invalid_input", `The image cannot be read: ${cause.message}.`, { cause });
  }
}

async function scale({ bytes, maxSide, maxMegapixels }: Question, load: NodeJS.Require): Promise<ImagePart> {
  const MAX_PNG_BYTES = 1_000_000;
  const { imageMeta } = load("image-meta") as typeof import("image-meta");
  const { type, width = 0, height = 0 } = imageMeta(bytes);
  if (!/^(png|jpg|gif|webp|bmp)$/.test(type ?? "")) throw new Error("it is not a PNG, JPEG, GIF, WebP or BMP file");
  if (width * height > maxMegapixels * 1e6) {
    throw new Error(`it has ${width} by ${height} pixels, and the limit is ${maxMegapixels} million`);
  }
  const { createCanvas, loadImage } = load("@napi-rs/canvas") as typeof import("@napi-rs/canvas");
  const image = await loadImage(Buffer.from(bytes));
  const factor = Math.min(1, maxSide / Math.max(image.width, image.height));
  const canvas = createCanvas(Math.round(image.width * factor) || 1, Math.round(image.height * factor) || 1);
  const context = canvas.getContext("2d");
  context.fillStyle = "white";
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.imageSmoothingQuality = "high";
  context.drawImage(image, 0, 0, canvas.width, canvas.height);
  // PNG keeps text and thin lines sharp, but is large for a photograph.
  const png = type === "jpg" ? undefined : canvas.toBuffer("image/png");
  return png && png.length <= MAX_PNG_BYTES
    ? { type: "image", mediaType: "image/png", data: png.toString("base64") }
    : { type: "image", mediaType: "image/jpeg", data: canvas.toBuffer("image/jpeg", 85).toString("base64") };
}
