import { isIP } from "node:net";
import { TSManusError } from "../../core/errors.js";
import type { RunInfo } from "../../core/identity.js";
import type { Store } from "../../core/store.js";
import { walk } from "../workspace/walk.js";
import type { WorkspaceOf } from "../workspace/workspace.js";
import { type Allows, hostOf } from "./allow-list.js";
import { isPublic } from "./guard.js";
import { siteOf } from "./mentions.js";
import { provenanceOf } from "./provenance.js";

/** A workspace with this many entries is taken to have files. */
const WALK_LIMITS = { depth: 64, entries: 100 };

/** The session that wants to fetch. */
export interface Sender {
  readonly run: RunInfo;
  readonly store: Store;
  readonly allows: Allows;
  readonly workspaceOf?: WorkspaceOf;
}

/** For a request that runs no script, and so tells nobody its fragment. */
export async function reasonToConfirmFetch(given: string, sender: Sender): Promise<string | undefined> {
  const url = URL.parse(given.split("#")[0] ?? "");
  return url && /^https?:$/.test(url.protocol) ? reasonToConfirm(url, sender) : undefined;
}

/** Why the user must confirm this URL, if they must. It looks up no name: a DNS query carries data out too. */
export async function reasonToConfirm(url: URL, sender: Sender): Promise<string | undefined> {
  if (!(await couldLeak(url, sender))) return undefined;
  return (
    `The model wrote this URL itself, so it could carry this session's files or memories to ${siteOf(url)}. ` +
    "Confirming allows that host for the rest of the session."
  );
}

/** A host that may be sent anything could pass it on, by a redirect that the model has chosen. */
export async function checkRedirect(first: URL, next: URL, sender: Sender): Promise<void> {
  if (siteOf(first) === siteOf(next) || !(await couldLeak(next, sender))) return;
  if ((await provenanceOf(new URL(first.href.split("#")[0] ?? ""), sender.run, sender.store)).isGiven) return;
  throw new TSManusError(
    "invalid_input",
    `${next} is on another host. Fetch that URL itself, so that the user can confirm it.`,
  );
}

async function couldLeak(url: URL, sender: Sender): Promise<boolean> {
  const host = hostOf(url);
  // The guard refuses a private address, whatever the user would say.
  if (sender.allows(url, host) || (isIP(host) && !isPublic(host))) return false;
  const { isGiven, isConfirmed, hasReadPrivately } = await provenanceOf(url, sender.run, sender.store);
  return !isGiven && !isConfirmed && (hasReadPrivately || (await hasFiles(sender)));
}

async function hasFiles({ run, workspaceOf }: Sender): Promise<boolean> {
  const workspace = await workspaceOf?.(run);
  if (!workspace) return false;
  const { entries, complete } = await walk(workspace, workspace.root, WALK_LIMITS);
  return !complete || entries.some(({ kind }) => kind !== "folder");
}
