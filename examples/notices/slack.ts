import type { Notify } from "tsmanus";
import { messageOf, postJson } from "./message.js";

/** Posts to a Slack channel, through an incoming webhook. It has no signature: the URL is the secret. */
export function slack({ url, consoleUrl }: { url: string; consoleUrl: string }): Notify {
  return async (notice, { signal }) => {
    const { title, text, link } = messageOf(notice, consoleUrl);
    const blocks = [
      { type: "section", text: { type: "mrkdwn", text: `<${escaped(link)}|${escaped(title)}>` } },
      { type: "section", text: { type: "plain_text", text: escaped(text), emoji: false } },
    ];
    // `text` is for the push notification.
    const response = await postJson(url, { text: escaped(title), blocks }, signal);
    const answer = await response.text();
    // A refusal's body is a code, such as channel_is_archived.
    if (!response.ok) throw new Error(`Slack answered ${response.status} ${/^\w+$/.exec(answer) ?? ""}`.trim());
  };
}

/** Otherwise <!channel> from a customer could call everyone. */
function escaped(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}
