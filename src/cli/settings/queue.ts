import { messageOf } from "../../core/errors.js";
import { wrongCall } from "../exit.js";
import type { Config } from "./config.js";

/** The config with the queue that `--queue` or TSMANUS_QUEUE names, once that has answered. */
export async function withQueue(
  config: Config,
  flag: string | undefined,
  report: (problem: string) => void,
): Promise<Config> {
  const url = flag ?? process.env.TSMANUS_QUEUE?.trim();
  if (!url) return config;
  const { bullQueue } = await import("../../worker/bull-queue.js");
  const queue = bullQueue(url, { onError: (error) => report(messageOf(error)) });
  await queue.check().catch(async (cause) => {
    await queue.close();
    throw wrongCall(`${messageOf(cause)} Check ${flag ? "--queue" : "TSMANUS_QUEUE"}.`, cause);
  });
  return { ...config, options: { ...config.options, queue } };
}
