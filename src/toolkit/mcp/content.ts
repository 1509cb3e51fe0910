import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/client";
import type { ImagePart, Part } from "../../core/messages.js";

/** A result as text and images. The runtime checks the images. What no model takes becomes a line that names it. */
export function partsOf({ content = [], structuredContent }: CallToolResult, mask: (text: string) => string): Part[] {
  const parts = content.map(partOf);
  // Servers are to repeat structured content as text, and not all do.
  if (structuredContent !== undefined && !content.some(({ type }) => type === "text")) {
    parts.unshift(text(JSON.stringify(structuredContent)));
  }
  return parts.map((part) => (part.type === "text" ? text(mask(part.text)) : part));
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
      if (mimeType.startsWith("text/")) return text(`[resource ${uri}]\n${Buffer.from(resource.blob, "base64")}`);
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
