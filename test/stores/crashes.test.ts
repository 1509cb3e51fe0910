import { crashTest } from "tsmanus/testing";
import { expect, it } from "vitest";
import { booking, caseOf, persistent } from "../crash/support/shop.js";
import { freshStoreUrl, SERVERS, storeAt } from "../support/databases.js";
import { call, setUp, tool } from "../support/runtime.js";
import { AWKWARD } from "./support/history.js";

it.for(SERVERS)(
  "with a fault at every write, an approved charge happens once on %s",
  { timeout: 240_000 },
  async (kind, context) => {
    const { cases } = await crashTest(async () => {
      const ledger: string[] = [];
      const charge = booking("charge", ledger, { approval: true, businessKey: () => AWKWARD });
      return caseOf(persistent(call("charge", { note: AWKWARD })), [charge], {
        store: await storeAt(freshStoreUrl(context, kind)),
        input: AWKWARD,
        check: (result) => expect([result.status, ledger.length]).toEqual(["completed", 1]),
      });
    });
    expect(cases).toBeGreaterThan(15);
  },
);

/** Ten megabytes that compress badly, and whose JSON is larger than MariaDB's default packet of 16. */
function largeOutput() {
  let seed = 1;
  const hanzi = Uint16Array.from({ length: 2_500_000 }, () => {
    seed = (seed * 48_271) % 2_147_483_647;
    return 0x4e00 + (seed % 20_000);
  });
  return `${Buffer.from(hanzi.buffer).toString("utf16le")}${"\u0000".repeat(2_500_000)}${AWKWARD}`;
}

it.for(SERVERS)("an output of 10 MB is kept whole on %s, also under its business key", async (kind, context) => {
  const [url, output] = [freshStoreUrl(context, kind), largeOutput()];
  const dump = tool("dump", () => output, { effect: "external", businessKey: () => "once" });
  const { runtime } = setUp([call("dump"), "Done."], [dump], { store: await storeAt(url) });
  expect(await runtime.run("a", "go", { sessionId: "s" })).toMatchObject({ status: "completed" });
  const entries: any[] = await (await storeAt(url)).read({ tenant: "default", sessionId: "s" }, 0, 99);
  expect(entries.at(-1).output === output).toBe(true);
});
