import type { Usage } from "../../../src/core/usage.js";
import type { Words } from "./en.js";

/** Both languages group digits alike. */
export const count: (value: number) => string = new Intl.NumberFormat("en").format;

export function tokenCount(value: number, { estimated }: Usage): string {
  return (estimated ? "~" : "") + count(value);
}

/** Small costs keep three digits. */
export function money(cost: number): string {
  const digits = cost < 1 ? { maximumSignificantDigits: 3 } : { minimumFractionDigits: 2, maximumFractionDigits: 2 };
  return cost.toLocaleString("en", digits);
}

export function duration(ms: number): string {
  if (ms < 1_000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1_000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1_000);
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function fileSize(bytes: number): string {
  if (bytes < 1e3) return `${bytes} B`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** With its day, unless that is today. */
export function moment(at: number, { locale }: Words, timeStyle: "short" | "medium" = "short"): string {
  const date = new Date(at);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(locale, { timeStyle, dateStyle: isToday ? undefined : "medium" });
}

export function dateAndTime(at: number, { locale }: Words): string {
  return new Date(at).toLocaleString(locale, { dateStyle: "medium", timeStyle: "medium" });
}
