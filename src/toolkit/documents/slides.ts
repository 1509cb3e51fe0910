import { isolated } from "../process/isolated.js";
import type { Page, PageRange, Pages } from "./pages.js";

/** The slides of a .pptx file in the order of the show, each with its tables, chart values and speaker's notes. */
export function readSlides(bytes: Uint8Array, range: PageRange, signal?: AbortSignal): Promise<Pages> {
  return isolated(parse, { bytes, ...range }, signal);
}

/** The little of an element that is used here. */
interface Element {
  readonly tagName: string;
  readonly textContent: string;
  readonly children: readonly Element[];
  getAttribute(name: string): string | null;
}

function parse({ bytes, first, last, maxChars }: PageRange & { bytes: Uint8Array }, load: NodeJS.Require): Pages {
  const { posix } = load("node:path") as typeof import("node:path");
  const { unzipSync, strFromU8 } = load("fflate") as typeof import("fflate");
  const { DOMParser } = load("linkedom") as {
    DOMParser: new () => { parseFromString(text: string, type: string): { documentElement: Element } };
  };
  const files = unzipSync(bytes, { filter: ({ name }) => /\.(xml|rels)$/.test(name) });
  const part = (path: string = ""): Element | undefined =>
    files[path] && new DOMParser().parseFromString(strFromU8(files[path]), "text/xml").documentElement;
  const kindOf = (element: Element): string => element.tagName.replace(/^.*:/, "");
  const all = (element: Element | undefined, kind: string): Element[] =>
    [...(element?.children ?? [])].flatMap((child) => (kindOf(child) === kind ? [child] : all(child, kind)));

  function linksOf(path: string): { id: string | null; type: string; path: string }[] {
    const { dir, base } = posix.parse(path);
    return all(part(`${dir}/_rels/${base}.rels`), "Relationship").map((link) => ({
      id: link.getAttribute("Id"),
      type: posix.basename(link.getAttribute("Type") ?? ""),
      path: posix.resolve("/", dir, link.getAttribute("Target") ?? "").slice(1),
    }));
  }

  function textOf(element: Element | undefined): string {
    if (!element) return "";
    const inner = (): string => [...element.children].map(textOf).join("");
    const cells = (texts: string[]): string =>
      `| ${texts.map((text) => text.trim().replace(/\n/g, " ")).join(" | ")} |\n`;
    switch (kindOf(element)) {
      case "t":
        return element.textContent;
      case "br":
        return "\n";
      case "p":
        return `${inner()}\n`;
      case "tr":
        return cells(all(element, "tc").map(textOf));
      case "ser":
        return [...element.children]
          .map((values) => all(values, "v").map(({ textContent }) => textContent))
          .flatMap((values) => (values.length > 0 ? cells(values) : []))
          .join("");
      case "pic":
        return "[picture]\n";
      case "fld":
        return element.getAttribute("type") === "slidenum" ? "" : inner();
      // It repeats the content of its sibling for older programs.
      case "Fallback":
        return "";
      default:
        return inner();
    }
  }

  const show = "ppt/presentation.xml";
  const paths = new Map(linksOf(show).map(({ id, path }) => [id, path]));
  const slides = all(part(show), "sldIdLst")[0]?.children ?? [];
  const labels: Record<string, string> = { chart: "Chart", diagramData: "Diagram", notesSlide: "Notes" };
  const pages: Page[] = [];
  for (let number = first, room = maxChars; number <= Math.min(last, slides.length) && room > 0; number++) {
    const path = paths.get(slides[number - 1]?.getAttribute("r:id") ?? "") ?? "";
    const slide = part(path);
    const extras = linksOf(path).flatMap((link) => {
      const text = labels[link.type] && textOf(part(link.path)).trim();
      return text ? `${labels[link.type]}:\n${text}` : [];
    });
    const hidden = slide?.getAttribute("show") === "0" ? "[hidden slide]" : "";
    const text = [hidden, textOf(slide), ...extras]
      .join("\n")
      .replace(/\n{2,}/g, "\n")
      .trim();
    pages.push({ number, text });
    room -= text.length + 50;
  }
  return { count: slides.length, pages };
}
