import { spawn } from "node:child_process";
import { getDefaultEnvironment } from "@modelcontextprotocol/client/stdio";
import { untilAborted } from "../../../core/abort.js";
import { inherit } from "../../../toolkit/process/run-process.js";
import { Signals } from "../../signals.js";
import { Keyboard } from "../../terminal/keyboard.js";
import type { Screen } from "../../terminal/screen.js";
import type { Callback } from "./callback.js";

const WAIT_MINUTES = 5;
const OPENERS: Partial<Record<NodeJS.Platform, readonly string[]>> = {
  darwin: ["open"],
  win32: ["rundll32", "url.dll,FileProtocolHandler"],
};
/** What a desktop needs to find its browser. The rest of the environment holds keys. */
const DESKTOP = [
  ...[
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "DBUS_SESSION_BUS_ADDRESS",
    "LANG",
    "WSL_INTEROP",
    "VSCODE_IPC_HOOK_CLI",
  ],
  ...["XDG_RUNTIME_DIR", "XDG_CURRENT_DESKTOP", "XDG_DATA_DIRS", "XDG_CONFIG_HOME"],
];

/** Sends the user to the page of a sign-in, and waits until their browser, or they themselves, bring the result. */
export async function visit(screen: Screen, page: URL, callback: Callback): Promise<URLSearchParams> {
  const keyboard = Keyboard.of(screen);
  const over = new AbortController();
  const signal = AbortSignal.any([over.signal, new Signals().either]);
  const nobody = new Error(
    `nobody signed in within ${WAIT_MINUTES} minutes. Without a person, give it a key in headers`,
  );
  const timer = setTimeout(() => over.abort(nobody), WAIT_MINUTES * 60_000);
  screen.note(`Open this page to sign in:\n  ${page.href}`);
  if (keyboard || process.env.BROWSER) openBrowser(page);
  if (!keyboard) screen.note(`Waiting up to ${WAIT_MINUTES} minutes for a browser on this machine.`);
  const pasting = keyboard && takePasted(screen, keyboard, callback, signal);
  try {
    return await untilAborted(callback.result, signal);
  } finally {
    clearTimeout(timer);
    over.abort();
    await pasting;
  }
}

async function takePasted(screen: Screen, keyboard: Keyboard, callback: Callback, signal: AbortSignal): Promise<void> {
  screen.note(
    "If your browser is on another machine, it ends at a page that does not load. Paste that page's address.",
  );
  for (;;) {
    const address = await keyboard.ask("Address: ", signal);
    if (address === undefined || callback.take(address.trim())) return;
    if (address.trim()) screen.note(`That is not it. It starts with ${callback.url}?`);
  }
}

/** The page has been printed, so a failure needs no word. */
function openBrowser(page: URL): void {
  const [command = "xdg-open", ...args] = process.env.BROWSER
    ? [process.env.BROWSER]
    : (OPENERS[process.platform] ?? []);
  const env = { ...getDefaultEnvironment(), ...inherit(DESKTOP) };
  spawn(command, [...args, page.href], { env, stdio: "ignore", detached: true })
    .on("error", () => undefined)
    .unref();
}
