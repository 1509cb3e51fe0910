import { randomUUID } from "node:crypto";
import { link, readFile, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import type { RunSummary } from "../core/result.js";
import { sha256 } from "../core/text.js";
import { defaultWorkspace, eraseSessionFolder, OWNER_MARK } from "../stores/session-folders.js";
import { makeFolder } from "../stores/state-folder.js";
import { errnoOf, ifMissing } from "../toolkit/workspace/disk.js";
import type { Caller } from "./callers.js";
import { HttpError } from "./errors.js";
import { validate } from "./input.js";
import { Id } from "./schemas.js";

/**
 * A session as one caller stands to it. The journal says whose it is. Files may come before the first run, and
 * until then a mark beside the workspace does.
 */
export class Session {
  readonly id: string;
  readonly workspace: string;
  /** It may be another user's. */
  readonly latest: RunSummary | undefined;
  readonly #caller: Caller;
  /** The hash of the user's name. */
  #owner: string | undefined;

  static async find(caller: Caller, id: string): Promise<Session> {
    const [latest] = await caller.overview().runs({ sessionId: validate(Id, id, "sessionId"), limit: 1 });
    const session = new Session(caller, id, latest);
    if (!latest) await session.#readMark();
    return session;
  }

  /** As `find`, but `not_found` unless it is the caller's, or the caller is an admin. */
  static async visible(caller: Caller, id: string): Promise<Session> {
    const session = await Session.find(caller, id);
    if (session.#owner !== undefined && (session.#isOwn || caller.roles.includes("admin"))) return session;
    throw new HttpError("not_found", `There is no session with the id ${JSON.stringify(id)}.`);
  }

  static fresh(caller: Caller): Session {
    return new Session(caller, `ses_${randomUUID().replaceAll("-", "")}`, undefined);
  }

  private constructor(caller: Caller, id: string, latest: RunSummary | undefined) {
    this.id = id;
    this.workspace = defaultWorkspace({ tenant: caller.tenant, sessionId: id });
    this.latest = latest;
    this.#caller = caller;
    this.#owner = latest && sha256(latest.user);
  }

  /** What goes into a session is acted on as its user, so not even an admin may add to another's. */
  checkWritable(): void {
    if (this.#owner === undefined || this.#isOwn) return;
    throw new HttpError("forbidden", `Session ${JSON.stringify(this.id)} is another user's. Use another session id.`);
  }

  /** Makes it the caller's if it is nobody's. Of two who try at once, one succeeds. */
  async claim(): Promise<void> {
    if (this.#owner === undefined) {
      const draft = `${this.#mark}.${randomUUID()}`;
      makeFolder(dirname(draft));
      await writeFile(draft, sha256(this.#caller.user));
      // A link appears whole, and never replaces a file.
      await link(draft, this.#mark)
        .catch((error) => (errnoOf(error) === "EEXIST" ? undefined : Promise.reject(error)))
        .finally(() => rm(draft));
      await this.#readMark();
    }
    this.checkWritable();
  }

  /** For a session with no run, of which the runtime knows nothing. */
  removeFiles(): Promise<void> {
    return eraseSessionFolder({ tenant: this.#caller.tenant, sessionId: this.id });
  }

  get #isOwn(): boolean {
    return this.#owner === sha256(this.#caller.user);
  }

  get #mark(): string {
    return this.workspace + OWNER_MARK;
  }

  async #readMark(): Promise<void> {
    this.#owner = await readFile(this.#mark, "utf8").catch(ifMissing);
  }
}
