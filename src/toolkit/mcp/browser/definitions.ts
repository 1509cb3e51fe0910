import type { Tool as ListedTool } from "@modelcontextprotocol/client";
import type { Effect } from "../../../core/tool.js";

export const NAVIGATE = "browser_navigate";
export const SCREENSHOT = "browser_take_screenshot";
export const TABS = "browser_tabs";

interface Definition {
  readonly description: string;
  readonly effect: Effect;
  readonly properties?: Readonly<Record<string, object>>;
  readonly required?: readonly string[];
}

const [text, flag, number] = [{ type: "string" }, { type: "boolean" }, { type: "number" }];
const texts = { type: "array", items: text };
const target = { type: "string", description: "A ref of the snapshot, such as e5, or a CSS selector." };
const element = { type: "string", description: "What the target is, in words." };

/**
 * The tools of Playwright's server that are offered, in far fewer words than its own. Those that run code or read this
 * machine's files are left out. Opening a page is no worse than a reload, so it is a `write`, which needs no person
 * after an interruption.
 */
export const DEFINITIONS: Readonly<Record<string, Definition>> = {
  [NAVIGATE]: {
    description:
      "Open a page in a browser: a URL, a workspace file such as index.html, or your own server such as http://localhost:3000. Tools to click, type, read the console and take a screenshot then appear.",
    effect: "write",
    properties: { url: text, hosts: { ...texts, description: "Outside hosts that your own page must reach." } },
    required: ["url"],
  },
  browser_snapshot: {
    description: "Read the page, or one element, as a tree with refs.",
    effect: "read",
    properties: { target },
  },
  browser_find: {
    description: "Find text in a long page, with the refs around it.",
    effect: "read",
    properties: { text, regex: text },
  },
  browser_console_messages: {
    description: "Read the page's console, with its errors and failed requests.",
    effect: "read",
    properties: { level: { type: "string", enum: ["error", "warning", "info", "debug"] } },
  },
  [SCREENSHOT]: {
    description: "See the page or one element, and save the image in the workspace.",
    effect: "write",
    properties: { filename: text, fullPage: flag, target },
  },
  browser_wait_for: {
    description: "Wait for text to appear or to go, or for a time in seconds.",
    effect: "read",
    properties: { text, textGone: text, time: number },
  },
  browser_navigate_back: { description: "Go back one page.", effect: "write" },
  [TABS]: {
    description: "List, open, close or select tabs.",
    effect: "write",
    properties: { action: { type: "string", enum: ["list", "new", "close", "select"] }, index: number, url: text },
    required: ["action"],
  },
  browser_click: {
    description: "Click an element. A download is saved in the workspace.",
    effect: "external",
    properties: { target, element, doubleClick: flag },
    required: ["target"],
  },
  browser_type: {
    description: "Fill in a field. submit presses Enter.",
    effect: "external",
    properties: { target, element, text, submit: flag },
    required: ["target", "text"],
  },
  browser_select_option: {
    description: "Choose in a drop-down list.",
    effect: "external",
    properties: { target, element, values: texts },
    required: ["target", "values"],
  },
  browser_press_key: {
    description: "Press a key, such as Enter or ArrowLeft.",
    effect: "external",
    properties: { key: text },
    required: ["key"],
  },
  browser_handle_dialog: {
    description: "Accept or dismiss a dialog.",
    effect: "external",
    properties: { accept: flag, promptText: text },
    required: ["accept"],
  },
};

export const LISTED: readonly ListedTool[] = Object.entries(DEFINITIONS).map(
  ([name, { description, properties = {}, required }]) =>
    ({ name, description, inputSchema: { type: "object", properties, ...(required && { required }) } }) as ListedTool,
);
