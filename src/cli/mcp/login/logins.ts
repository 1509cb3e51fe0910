import { randomUUID } from "node:crypto";
import { readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type {
  AuthorizationServerMetadata,
  OAuthClientInformationMixed,
  OAuthTokens,
} from "@modelcontextprotocol/client";
import { systemClock } from "../../../core/clock.js";
import { messageOf, TSManusError } from "../../../core/errors.js";
import { isRecord } from "../../../core/json.js";
import { sha256 } from "../../../core/text.js";
import { makeFolder } from "../../../stores/state-folder.js";
import { loginsFolder } from "../../../toolkit/workspace/logins-folder.js";

const RENEW_EARLY_MS = 60_000;
/** Above the time that a renewal may take. */
const LOCK_WAIT = { retries: 400, factor: 1, minTimeout: 100 };

/** A sign-in to one server. It has all that a renewal needs, so the server has no say in where a refresh token goes. */
export interface Login {
  readonly issuer: string;
  readonly metadata?: AuthorizationServerMetadata;
  readonly resource?: string;
  readonly client: OAuthClientInformationMixed;
  readonly tokens: OAuthTokens;
  readonly renewAt?: number;
  /** What the next sign-in must ask for, since the server has found this one too narrow. */
  readonly wantedScope?: string;
}

export function withExpiry(tokens: OAuthTokens): Pick<Login, "tokens" | "renewAt"> {
  const lifeMs = (tokens.expires_in ?? 0) * 1000;
  return {
    tokens,
    renewAt: lifeMs > 0 ? systemClock.now() + lifeMs - Math.min(RENEW_EARLY_MS, lifeMs / 2) : undefined,
  };
}

/** The file of one sign-in. It goes by the URL too, so another file's server of the same name never gets the token. */
export class LoginFile {
  readonly #path: string;

  private constructor(name: string) {
    this.#path = join(loginsFolder(), name);
  }

  static of(server: string, url: string): LoginFile {
    return new LoginFile(`${hashOf(server)}-${hashOf(url)}.json`);
  }

  /** At whichever URLs. */
  static async named(server: string): Promise<LoginFile[]> {
    const names = await readdir(loginsFolder()).catch(() => []);
    return names
      .filter((name) => name.startsWith(hashOf(server)) && name.endsWith(".json"))
      .map((name) => new LoginFile(name));
  }

  /** A file that cannot be read is no sign-in, and the next one replaces it. */
  async read(): Promise<Login | undefined> {
    const login: unknown = await readFile(this.#path, "utf8")
      .then(JSON.parse)
      .catch(() => undefined);
    return isRecord(login) && isRecord(login.tokens) && isRecord(login.client)
      ? (login as unknown as Login)
      : undefined;
  }

  /** One process at a time, since a refresh token may be good for one use. `undefined` removes the sign-in. */
  async update(change: (login: Login | undefined) => Promise<Login | undefined>): Promise<Login | undefined> {
    const release = await this.#lock().catch((cause: unknown) => {
      throw new TSManusError("mcp_error", `Cannot write to ${loginsFolder()}: ${messageOf(cause)}`, { cause });
    });
    const draft = `${this.#path}.${randomUUID()}`;
    try {
      const before = await this.read();
      const after = await change(before);
      if (!after) await rm(this.#path, { force: true });
      else if (after !== before) {
        await writeFile(draft, JSON.stringify(after), { mode: 0o600, flag: "wx", flush: true });
        await rename(draft, this.#path);
      }
      return after;
    } finally {
      await rm(draft, { force: true });
      await release().catch(() => undefined);
    }
  }

  async #lock(): Promise<() => Promise<void>> {
    makeFolder(loginsFolder(), 0o700);
    const { lock } = (await import("proper-lockfile")).default;
    return lock(this.#path, { realpath: false, retries: LOCK_WAIT, onCompromised: () => undefined });
  }
}

function hashOf(text: string): string {
  return sha256(text).slice(0, 24);
}
