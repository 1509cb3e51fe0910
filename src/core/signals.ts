import { hashOf, type Job, type JobStore } from "./jobs.js";
import type { Json } from "./json.js";

export type SignalJob = Job & {
  readonly data: {
    readonly name: string;
    readonly payload?: Json;
    readonly sentAt: number;
    readonly expiresAt: number;
  };
};

export function signalKey(tenant: string, name: string): string {
  return hashOf("signal", tenant, name);
}

/** The oldest signals under this key that have not expired, up to `count`. */
export async function keptSignals(jobs: JobStore, key: string, now: number, count: number): Promise<SignalJob[]> {
  const kept: SignalJob[] = [];
  for (let after: Job | undefined; kept.length < count; ) {
    const page = (await jobs.list({
      kind: "signal",
      key,
      after: after && { id: after.id },
      limit: count,
    })) as SignalJob[];
    kept.push(...page.filter(({ data }) => data.expiresAt > now));
    if (page.length < count) break;
    after = page.at(-1);
  }
  return kept.slice(0, count);
}
