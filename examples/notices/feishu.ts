import { createHmac } from "node:crypto";
import type { Notify } from "tsmanus";
import { messageOf, postJson } from "./message.js";

/** Posts a card to a Feishu or Lark group, through a custom bot with signature verification. */
export function feishu({ url, secret, consoleUrl }: { url: string; secret: string; consoleUrl: string }): Notify {
  return async (notice, { signal }) => {
    const { title, text, link } = messageOf(notice, consoleUrl);
    // In a text message or in lark_md, <at user_id="all"> from a customer would call the whole group.
    const plain = (content: string): object => ({ tag: "plain_text", content });
    const button = { tag: "button", type: "primary", text: plain("Open in the console"), url: link };
    const elements = [
      { tag: "div", text: plain(text) },
      { tag: "action", actions: [button] },
    ];
    const timestamp = String(Math.floor(Date.now() / 1000));
    // The time and the secret are the key, and the message is empty.
    const sign = createHmac("sha256", `${timestamp}\n${secret}`).digest("base64");
    const card = { header: { title: plain(title) }, elements };
    const response = await postJson(url, { timestamp, sign, msg_type: "interactive", card }, signal);
    // A refusal comes with the status 200 too.
    const { code, msg = "" } = (await response.json().catch(() => ({}))) as { code?: number; msg?: string };
    if (code !== 0) throw new Error(`Feishu answered ${response.status}, with the code ${code}. ${msg}`.trim());
  };
}
