import { isDeepStrictEqual } from "node:util";
import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/client";
import { isRecord } from "../../core/json.js";
import { unmarkIntegers } from "../../core/large-integers.js";
import type { ImagePart, Part } from "../../core/messages.js";
import { parseJson } from "../../models/parse-json.js";

const TEXT_TYPE = /^text\/|[/+](json|xml|yaml)\s*(;|$)/;

/** A result as text and images. The runtime checks the images. What no model takes becomes a line that names it. */
export function partsOf({ content = [], structuredContent }: CallToolResult, mask: (text: string) => string): Part[] {
  const parts = content.map(partOf);
  const texts = content.flatMap((block) => (block.type === "text" ? block.text : []));
  if (structuredContent !== undefined && structuredContent !== null && !isRepeated(structuredContent, texts)) {
    parts.splice(texts.length > 0 ? parts.length : 0, 0, text(unmarkIntegers(JSON.stringify(structuredContent))));
  }
  return parts.map((part) => (part.type === "text" ? text(mask(part.text)) : part));
}

/** Many servers repeat their data as text, and others give only a summary there. SDKs wrap a plain value in one field. */
function isRepeated(data: unknown, texts: readonly string[]): boolean {
  const values = texts.map((each) => parseJson(each) ?? each);
  const fields = isRecord(data) ? Object.values(data) : [];
  const said = texts.length > 0 ? [...values, ...texts, values] : [];
  const forms = fields.length === 1 ? [data, ...fields] : [data];
  return forms.some((form) => said.some((each) => isDeepStrictEqual(form, each)));
}

export function textIn(parts: readonly Part[]): string {
  return parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
}

function partOf(block: ContentBlock): Part {
  switch (block.type) {
    case "text":
      return text(block.text);
    case "image":
      return image(block.mimeType, block.data);
    case "resource_link":
      return text(`[${[`resource ${block.uri}`, block.name, block.description].filter(Boolean).join(": ")}]`);
    case "resource": {
      const { resource } = block;
      const { uri, mimeType = "unknown type" } = resource;
      if ("text" in resource) return text(`[resource ${uri}]\n${resource.text}`);
      if (mimeType.startsWith("image/")) return image(mimeType, resource.blob);
      if (TEXT_TYPE.test(mimeType)) return text(`[resource ${uri}]\n${Buffer.from(resource.blob, "base64")}`);
      return text(`[resource ${uri} (${mimeType}) is not text, and is left out]`);
    }
    default:
      return text(`[${block.type} (${block.mimeType}) is left out]`);
  }
}

function text(content: string): Part {
  return { type: "text", text: content };
}

function image(mediaType: string, data: string): Part {
  return { type: "image", mediaType: mediaType as ImagePart["mediaType"], data };
}
