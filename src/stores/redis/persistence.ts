import type { Redis } from "ioredis";

export interface Persistence {
  /** The server answers before its log is on disk, and can be asked to wait for that. */
  readonly needsWaiting: boolean;
  readonly risks: readonly string[];
}

/** Hosted servers often forbid CONFIG. */
async function setting(client: Redis, name: string): Promise<string | undefined> {
  try {
    return Object.values((await client.call("CONFIG", "GET", name)) as object).at(-1) as string | undefined;
  } catch (error) {
    if ((error as Error).name === "ReplyError") return undefined;
    throw error;
  }
}

export async function persistenceOf(client: Redis): Promise<Persistence> {
  const [info, fsync, skipsFsync] = await Promise.all([
    client.info(),
    setting(client, "appendfsync"),
    setting(client, "no-appendfsync-on-rewrite"),
  ]);
  const field = (name: string): string => new RegExp(`^${name}:(.*)`, "m").exec(info)?.[1] ?? "";
  const hasLog = field("aof_enabled") === "1";
  const hasWaitAof = field("redis_version").localeCompare("7.2", "en", { numeric: true }) >= 0;
  const needsWaiting = hasLog && hasWaitAof && fsync !== "always" && fsync !== "no";
  const policy = field("maxmemory_policy");
  const spared = needsWaiting ? "though no intent of an external call" : "and an external call can then be repeated";
  const risks = [
    !hasLog && "appendonly is off, so a restart loses runs. Set appendonly yes and appendfsync always.",
    hasLog &&
      fsync !== "always" &&
      `appendfsync is ${fsync ?? "unknown, since CONFIG is not allowed"}, so a crash can lose the latest steps, ${spared}. Set appendfsync always.`,
    hasLog && skipsFsync === "yes" && "Nothing is flushed during a rewrite. Set no-appendfsync-on-rewrite no.",
    policy.startsWith("allkeys") &&
      `maxmemory-policy is ${policy}, so a full server drops parts of runs. Set maxmemory-policy noeviction.`,
    field("cluster_enabled") === "1" && "Redis Cluster is not supported. Use a single primary.",
  ];
  return { needsWaiting, risks: risks.filter((risk) => risk !== false) };
}
