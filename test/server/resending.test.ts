import { createClient } from "tsmanus/client";
import { expect, it } from "vitest";
import { call, inTurn, project, SHOP } from "../cli/support.js";
import { until } from "../support/until.js";

it("a message counts once over two servers, and after kill -9 of both", async () => {
  const home = await project(inTurn(call("refund", { order: "7" }), "Refunded."));
  home.write("tsmanus.config.mjs", SHOP);
  async function serve() {
    const { seen, child, done } = home.start(["serve", "--port", "0"]);
    await until(() => expect(seen.stderr).toMatch(/Listening on \S+\n/));
    const client = createClient({ url: /Listening on (\S+)/.exec(seen.stderr)![1] });
    return { client, kill: () => child.kill("SIGKILL") && done };
  }
  const servers = [await serve(), await serve()];
  const { runId, requests } = await servers[0].client.run(undefined, "Refund");
  const send = async ({ client }) => (await client.open(runId)).send("pay invoice 7", { idempotencyKey: "k" });
  await Promise.all([...servers, ...servers].map(send));
  for (const { kill } of servers) await kill();

  const next = await serve();
  await send(next);
  expect((await (await next.client.respond(runId, requests[0].id, { approve: true })).result()).text).toBe("Refunded.");
  await send(next);
  expect(JSON.stringify(home.server.requests.at(-1)).match(/pay invoice 7/g)).toHaveLength(1);
});
