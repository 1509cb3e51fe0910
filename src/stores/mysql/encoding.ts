import { promisify } from "node:util";
import { gunzipSync, gzip } from "node:zlib";
import type { LedgerTuple } from "../ledger-totals.js";
import type { ClaimRow, JobChangeRow, Write } from "../remote/writes.js";

/** Compression lets a large output, whose JSON can be six times its size, fit `max_allowed_packet`. */
const COMPRESSED_FROM_CHARS = 65_536;
const GZIP_FIRST_BYTE = 0x1f;

const compress = promisify(gzip);

export function jsonIn(value: unknown): string {
  const bytes = value as Buffer;
  return (bytes[0] === GZIP_FIRST_BYTE ? gunzipSync(bytes) : bytes).toString();
}

/** Ids pass through the server's JSON functions as hexadecimal, so that no character set has a say. */
export function hex(id: string | undefined): string | undefined {
  return id === undefined ? undefined : Buffer.from(id).toString("hex");
}

/** A row without a user has an empty one, since servers differ in how they read JSON's null. */
function spendingOf([tenant, at, account, agent, model, user, ...counts]: LedgerTuple): unknown[] {
  return [hex(tenant), at, hex(account), hex(agent), hex(model), hex(user ?? ""), ...counts];
}

/** The procedure's arguments: a line of JSON for each write, and the bytes of their texts, in which the lines name places. */
export async function argumentsOf(writes: readonly Write[]): Promise<[Buffer, Buffer]> {
  const parts: Buffer[] = [];
  let length = 0;
  async function placed(text: string): Promise<object> {
    const bytes = text.length < COMPRESSED_FROM_CHARS ? Buffer.from(text) : await compress(text, { level: 1 });
    parts.push(bytes);
    length += bytes.length;
    return { at: length - bytes.length + 1, length: bytes.length, size: text.length };
  }
  const claimOf = async ({ key, mustBeFree, mustBeHeldBy, holder, claim }: ClaimRow): Promise<object> => ({
    key: hex(key),
    mustBeFree,
    mustBeHeldBy: hex(mustBeHeldBy),
    holder: hex(holder),
    claim: claim && (await placed(claim)),
  });
  const jobOf = async ({ id, mustBeAbsent, mustHaveVersion, job }: JobChangeRow): Promise<object> => ({
    id: hex(id),
    mustBeAbsent,
    mustHaveVersion: hex(mustHaveVersion),
    job: job && {
      kind: hex(job.kind),
      tenant: hex(job.tenant),
      user: hex(job.user),
      sessionId: hex(job.sessionId),
      key: hex(job.key),
      dueAt: job.dueAt,
      version: hex(job.version),
      text: await placed(job.text),
    },
  });
  const items = writes.map(
    async ({ tenant, session, entries = [], run, claims, jobs, spending, head, checkpoint, erases }) => ({
      tenant: hex(tenant),
      session: hex(session),
      head,
      checkpoint,
      erases,
      entries: await Promise.all(entries.map(placed)),
      run: run && {
        ...run,
        id: hex(run.id),
        tenant: hex(run.tenant),
        user: hex(run.user),
        session: hex(run.session),
        status: hex(run.status),
        blockedOn: hex(run.blockedOn),
        owner: hex(run.owner),
        record: await placed(run.record),
      },
      claims: claims && (await Promise.all(claims.map(claimOf))),
      jobs: jobs && (await Promise.all(jobs.map(jobOf))),
      spending: spending?.map(spendingOf),
    }),
  );
  const lines = (await Promise.all(items)).map((item) => `${JSON.stringify(item)}\n`);
  return [Buffer.from(lines.join("")), Buffer.concat(parts)];
}
