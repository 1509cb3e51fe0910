import type { Usage } from "../../core/usage.js";

export function oneLine(text: string): string {
  return text.trim().replace(/\s+/g, " ");
}

export function counted(count: number, noun: string): string {
  return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function grouped(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))}ms`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 60) return `${(ms / 1000).toFixed(1)}s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes}m ${seconds % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

export function bytes(count: number): string {
  if (count >= 1e9) return `${(count / 1e9).toFixed(1)} GB`;
  return count >= 1e6 ? `${(count / 1e6).toFixed(1)} MB` : `${Math.ceil(count / 1e3)} kB`;
}

/** In the local time zone. */
export function moment(at: number, to: "minute" | "second" = "minute"): string {
  const local = new Date(at - new Date(at).getTimezoneOffset() * 60_000).toISOString();
  return local.slice(0, to === "minute" ? 16 : 19).replace("T", " ");
}

export function tokens({ input, output, cached, cost, estimated }: Usage): string {
  const counts = `${grouped(input)} in${cached ? ` (${grouped(cached)} cached)` : ""}, ${grouped(output)} out`;
  return `${estimated ? "estimated " : ""}tokens ${counts}${cost ? `, cost ${cost.toPrecision(3)}` : ""}`;
}
