import cronstrue from "cronstrue";
import "cronstrue/locales/zh_CN.js";

/** A pattern in words, or nothing if it cannot be read. */
export function cronText(cron: string, locale: string): string | undefined {
  try {
    return cronstrue.toString(cron, { locale: locale.replace("-", "_"), use24HourTimeFormat: true, verbose: true });
  } catch {
    return undefined;
  }
}
