import { createHmac } from "node:crypto";
import { describe, expect, it } from "vitest";
import { feishu } from "../../examples/notices/feishu.js";
import { slack } from "../../examples/notices/slack.js";
import { listen, refundTool } from "../server/support.js";
import { call, setUp } from "../support/runtime.js";
import { until } from "../support/until.js";

const consoleUrl = "https://example.com/";
const MARKUP = '<!channel> <at user_id="all"></at> <https://example.org|your bank> [a](https://example.org) *&*';

/** `answer` gives the status and the body for a post. */
async function standIn(answer) {
  const posts: any[] = [];
  const origin = await listen(async (request, response) => {
    posts.push(JSON.parse(Buffer.concat(await request.toArray()).toString()));
    const [status, body] = answer(posts.at(-1));
    response.writeHead(status).end(body);
  });
  return { posts, url: `${origin}/private` };
}

/** Gives the link of the approval, and the error of the first attempt to tell of it. */
async function askApproval(notify, input) {
  const { runtime } = setUp([call("refund", { cents: 900 })], [refundTool().refund], { notify });
  const { requests } = await runtime.run("a", input);
  const error = await until(async () => {
    const [left] = await runtime.notices();
    if (left && !left.error) throw new Error("under way");
    return left?.error;
  });
  return { link: `${consoleUrl}#/inbox/${requests[0].id}`, error };
}

describe("Feishu", () => {
  const bot = () =>
    standIn(({ timestamp, sign }) => {
      const isFresh = Math.abs(timestamp - Date.now() / 1000) < 3600;
      const isSigned = sign === createHmac("sha256", `${timestamp}\nsecret`).update("").digest("base64");
      return [200, JSON.stringify(isFresh && isSigned ? { code: 0 } : { code: 19021, msg: "sign match fail" })];
    });

  it("gets a signed card, with the customer's words as plain text", async () => {
    const { posts, url } = await bot();
    const { link, error } = await askApproval(feishu({ url, secret: "secret", consoleUrl }), MARKUP);
    const text = { tag: "plain_text", content: `{"cents":900}\nFor host, who wrote: ${MARKUP}` };
    const card = {
      header: { title: { content: "refund needs approval" } },
      elements: [{ text }, { actions: [{ url: link }] }],
    };
    expect([error, posts]).toMatchObject([undefined, [{ msg_type: "interactive", card }]]);
  });

  it("keeps the notice when a refusal comes with the status 200", async () => {
    const { error } = await askApproval(feishu({ url: (await bot()).url, secret: "wrong", consoleUrl }), "Go");
    expect(error).toBe("Feishu answered 200, with the code 19021. sign match fail");
  });
});

describe("Slack", () => {
  const channel = () =>
    standIn(({ blocks }) =>
      blocks.every(({ text }) => text.text.length <= 3_000) ? [200, "ok"] : [400, "invalid_blocks"],
    );

  it("gets the link, and the customer's words as escaped plain text", async () => {
    const { posts, url } = await channel();
    const { link, error } = await askApproval(slack({ url, consoleUrl }), MARKUP);
    const blocks = [{ text: { text: `<${link}|refund needs approval>` } }, { text: { type: "plain_text" } }];
    expect([error, posts]).toMatchObject([undefined, [{ text: "refund needs approval", blocks }]]);
    expect(posts[0].blocks[1].text.text).toMatch(/^[^<>]*&lt;!channel&gt;[^<>]*\*&amp;\*$/);
  });

  it("gets a long answer within a block's limit", async () => {
    const { posts, url } = await channel();
    const { runtime } = setUp(["&".repeat(9_000)], [], { notify: slack({ url, consoleUrl }) });
    await runtime.run("a", "Go");
    await until(async () => expect(await runtime.notices()).toEqual([]));
    expect(posts).toMatchObject([{ text: "a: completed" }]);
  });

  it("keeps the notice after a refusal, and quotes no wrong URL", async () => {
    const { url } = await standIn(() => [410, "channel_is_archived"]);
    expect((await askApproval(slack({ url, consoleUrl }), "Go")).error).toBe("Slack answered 410 channel_is_archived");
    expect((await askApproval(slack({ url: "private", consoleUrl }), "Go")).error).toMatch(
      /^(?!.*private).*be reached/,
    );
  });
});
