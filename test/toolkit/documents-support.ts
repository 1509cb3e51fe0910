import { readFileSync } from "node:fs";
import { crc32, deflateSync } from "node:zlib";
import { utils, write } from "@e965/xlsx";
import { createCanvas, loadImage } from "@napi-rs/canvas";
import { strToU8, unzipSync, zipSync } from "fflate";

export const fixture = (name) => readFileSync(new URL(`fixtures/${name}`, import.meta.url));

export function workbook(sheets, bookType: any = "xlsx"): Buffer {
  const book = utils.book_new();
  for (const [name, rows] of Object.entries<any>(sheets)) utils.book_append_sheet(book, utils.aoa_to_sheet(rows), name);
  return write(book, { type: "buffer", bookType });
}

/** The Word fixture with other paragraphs, each `[text, style?]`. */
export function word(paragraphs): Buffer {
  const body = paragraphs.map(
    ([text, style = "Normal"]) => `<w:p><w:pPr><w:pStyle w:val="${style}"/></w:pPr><w:r><w:t>${text}</w:t></w:r></w:p>`,
  );
  const xml = `<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><w:body>${body.join("")}</w:body></w:document>`;
  return Buffer.from(zipSync({ ...unzipSync(fixture("lease.docx")), "word/document.xml": strToU8(xml) }));
}

export function picture(width, height, type: any = "image/png"): Buffer {
  const canvas = createCanvas(width, height);
  const context = canvas.getContext("2d");
  context.fillStyle = "blue";
  context.fillRect(0, 0, width, height / 2);
  return canvas.toBuffer(type);
}

/** A small file that declares any size. */
export function pngOfSize(width, height): Buffer {
  const bytes = picture(2, 2);
  bytes.writeUInt32BE(width, 16);
  bytes.writeUInt32BE(height, 20);
  bytes.writeUInt32BE(crc32(bytes.subarray(12, 29)), 29);
  return bytes;
}

/** Its size, and its colour near the top and near the bottom. */
export async function lookAt({ data }) {
  const image = await loadImage(Buffer.from(data, "base64"));
  const context = createCanvas(image.width, image.height).getContext("2d");
  context.drawImage(image, 0, 0);
  const at = (share) => [...context.getImageData(image.width / 2, image.height * share, 1, 1).data];
  return { width: image.width, height: image.height, top: at(0.1), bottom: at(0.9) };
}

/** One page whose content, compressed twice, unpacks to 2 GiB. */
export function pdfBomb(): Buffer {
  const block = deflateSync(Buffer.alloc(2 ** 24, " "), { finishFlush: 2 });
  const content = deflateSync(Buffer.concat([block, ...Array(127).fill(block.subarray(2))]));
  return Buffer.concat([
    Buffer.from(`%PDF-1.4
1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj
2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj
3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 9 9]/Contents 4 0 R>>endobj
4 0 obj<</Length ${content.length}/Filter[/FlateDecode/FlateDecode]>>stream\n`),
    content,
    Buffer.from("\nendstream endobj\ntrailer<</Root 1 0 R>>"),
  ]);
}
