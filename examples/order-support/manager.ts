import type { Notice, Notify } from "tsmanus";
import { feishu } from "../notices/feishu.js";
import { slack } from "../notices/slack.js";
import { NIGHTLY_AUDIT } from "./audit.js";

/** Passes on what a manager must decide, and the audit's report. A question is for the customer. */
export function forManager(send: Notify): Notify {
  const matters = ({ run, request }: Notice): boolean =>
    request ? request.kind !== "question" : run.agent === NIGHTLY_AUDIT.agent;
  return (notice, attempt) => (matters(notice) ? send(notice, attempt) : undefined);
}

/** Each tenant's managers have a chat of their own, such as `SLACK_URL_TEA`. */
export function managersChat(env: NodeJS.ProcessEnv): Notify {
  const consoleUrl = (env.TSMANUS_CONSOLE_URL ?? "http://127.0.0.1:18080").replace(/\/?$/, "/");
  return forManager((notice, attempt) => {
    const [toFeishu, secret = "", toSlack] = ["FEISHU_URL", "FEISHU_SECRET", "SLACK_URL"].map(
      (name) => env[`${name}_${notice.run.tenant.toUpperCase()}`],
    );
    if (toFeishu) return feishu({ url: toFeishu, secret, consoleUrl })(notice, attempt);
    return toSlack && slack({ url: toSlack, consoleUrl })(notice, attempt);
  });
}
