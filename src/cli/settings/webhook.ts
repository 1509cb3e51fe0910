import { messageOf } from "../../core/errors.js";
import { wrongCall } from "../exit.js";
import type { Config } from "./config.js";

/**
 * The config with the webhook that the environment names. Every command needs it, since a notice is stored by the
 * process in which the run waits or ends. `ownConsole` stands in for TSMANUS_CONSOLE_URL.
 */
export async function withWebhook(
  config: Config,
  ownConsole: () => string | undefined = () => undefined,
): Promise<Config> {
  const [url, secret] = [take("TSMANUS_WEBHOOK_URL"), take("TSMANUS_WEBHOOK_SECRET")];
  if (!url && !secret) return config;
  if (!url || !secret) throw wrongCall("Set both TSMANUS_WEBHOOK_URL and TSMANUS_WEBHOOK_SECRET, or neither.");
  if (config.options.notify)
    throw wrongCall(`TSMANUS_WEBHOOK_URL is set, and ${config.path} has a notify of its own. Remove one of them.`);
  const consoleUrl = process.env.TSMANUS_CONSOLE_URL?.trim() || undefined;
  const { webhook } = await import("../../server/webhook.js");
  try {
    webhook({ url, secret, consoleUrl });
  } catch (cause) {
    throw wrongCall(`Check TSMANUS_WEBHOOK_URL, TSMANUS_WEBHOOK_SECRET and TSMANUS_CONSOLE_URL. ${messageOf(cause)}`);
  }
  const { redact = [] } = config.options;
  const rules = [
    { pattern: url, replacement: "[TSMANUS_WEBHOOK_URL]" },
    { pattern: secret, replacement: "[TSMANUS_WEBHOOK_SECRET]" },
  ];
  const options: Config["options"] = {
    ...config.options,
    notify: (...delivery) => webhook({ url, secret, consoleUrl: consoleUrl ?? ownConsole() })(...delivery),
    // A value of the wrong type stays, for the runtime to refuse.
    redact: Array.isArray(redact) ? [...rules, ...redact] : redact,
  };
  return { ...config, options };
}

/** It leaves the environment, so that no child process inherits it. */
function take(name: string): string | undefined {
  const value = process.env[name]?.trim();
  delete process.env[name];
  return value;
}
