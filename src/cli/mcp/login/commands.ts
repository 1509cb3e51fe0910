import { TSManusError } from "../../../core/errors.js";
import { clip } from "../../../core/text.js";
import { connectMcp } from "../../../toolkit/mcp/connect.js";
import { describeFailure } from "../../../toolkit/mcp/failures.js";
import type { AccessRefusal, McpUrlOptions } from "../../../toolkit/mcp/options.js";
import { EXIT, wrongCall } from "../../exit.js";
import type { Flags } from "../../flags.js";
import { findConfig, loadConfigWithoutKeys } from "../../settings/config.js";
import { Interrupted } from "../../signals.js";
import { counted } from "../../terminal/format.js";
import type { Screen } from "../../terminal/screen.js";
import { connectEntry, maySignIn } from "../connect.js";
import { type NamedEntry, namedEntries } from "../named.js";
import { type Login, LoginFile } from "./logins.js";
import { signIn } from "./sign-in.js";
import { revoke } from "./sign-out.js";
import { visit } from "./visit.js";

const MAX_REASON_CHARS = 1_000;

export async function login(screen: Screen, flags: Flags, [name = ""]: readonly string[]): Promise<number> {
  const entries = await entriesOf(flags);
  const entry = entries.get(name);
  if (!entry) {
    const others =
      entries.size > 0 ? `They have: ${[...entries.keys()].join(", ")}.` : "Pass its file with --mcp FILE.";
    throw wrongCall(`These settings have no MCP server "${name}". ${others}`);
  }
  if ("problem" in entry) throw wrongCall(entry.problem);
  const { options, oauth: settings = {} } = entry;
  if (!maySignIn(options)) {
    const how =
      "url" in options ? "has its own Authorization header or token" : "is a program, which takes its keys from env";
    throw wrongCall(`The MCP server "${name}" ${how}, so it would not use a sign-in.`);
  }
  const file = LoginFile.of(name, options.url);
  try {
    const [refusal, earlier] = await Promise.all([refusalOf(options), file.read()]);
    const request = { url: options.url, settings, refusal, wantedScope: earlier?.wantedScope };
    const made = await signIn({ ...request, visit: (page, callback) => visit(screen, page, callback) });
    await file.update(async () => made);
  } catch (error) {
    if (error instanceof Interrupted) throw error;
    const reason = clip(describeFailure(error), MAX_REASON_CHARS).replace(/\.?$/, ".");
    screen.error(
      error instanceof TSManusError ? error.message : `Cannot sign in to the MCP server "${name}": ${reason}`,
    );
    return EXIT.failed;
  }
  const { tools, close } = await connectEntry(entry);
  await close();
  screen.print(screen.plain(`Signed in to ${name}, which has ${counted(tools.length, "tool")}.`));
  return EXIT.completed;
}

/** Needs no settings. Where they name the server, a sign-in of that name at another URL stays. */
export async function logout(screen: Screen, flags: Flags, [name = ""]: readonly string[]): Promise<number> {
  const entry = (await entriesOf(flags)).get(name);
  const url = entry && "options" in entry && "url" in entry.options ? entry.options.url : undefined;
  const own = url === undefined ? undefined : LoginFile.of(name, url);
  const files = own ? ((await own.read()) ? [own] : []) : await LoginFile.named(name);
  for (const file of files) {
    let removed: Login | undefined;
    await file.update(async (held) => {
      removed = held;
      return undefined;
    });
    const problem = removed && (await revoke(removed));
    if (problem) screen.warn(`The tokens are deleted here, but the server may still take a copy of them: ${problem}.`);
  }
  screen.print(screen.plain(files.length > 0 ? `Signed out of ${name}.` : `There is no sign-in to ${name}.`));
  return EXIT.completed;
}

async function entriesOf(flags: Flags): Promise<Map<string, NamedEntry>> {
  return namedEntries(flags, await loadConfigWithoutKeys(findConfig(flags.config))).entries;
}

/** A server's refusal says where to sign in, and for what. Some list their tools to anyone, and refuse only a call. */
async function refusalOf({
  name,
  url,
  transport,
  headers,
  connectTimeoutMs,
}: McpUrlOptions): Promise<AccessRefusal | undefined> {
  let refusal: AccessRefusal | undefined;
  const advise = async (found: AccessRefusal): Promise<undefined> => {
    refusal ??= found;
  };
  try {
    await (await connectMcp({ name, url, transport, headers, connectTimeoutMs, advise })).close();
  } catch (error) {
    if (!refusal) throw error;
  }
  return refusal;
}
