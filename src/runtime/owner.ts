import { randomBytes } from "node:crypto";
import { readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import { sha256 } from "../core/text.js";

/** Names the space in which a process id means something. Containers and machines can share a host name. */
function processSpace(): string {
  try {
    return `${hostname()} ${readFileSync("/proc/sys/kernel/random/boot_id", "utf8")} ${readlinkSync("/proc/self/ns/pid")}`;
  } catch {
    return hostname();
  }
}

const HOST = sha256(processSpace()).slice(0, 12);

/** The name under which one runtime holds its leases. */
export function newOwner(): string {
  return `${HOST}:${process.pid}:${randomBytes(6).toString("hex")}`;
}

/** True only where it is certain. Any other owner is judged by its lease. */
export function isDead(owner: string): boolean {
  const [host, pid] = owner.split(":");
  if (host !== HOST) return false;
  try {
    process.kill(Number(pid), 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
}
