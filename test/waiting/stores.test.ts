import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { createRuntime } from "tsmanus";
import { describe, expect, it, onTestFinished } from "vitest";
import { freshStoreUrl, KINDS, storeAt } from "../support/databases.js";
import { until, untilTrue } from "../support/until.js";
import { playScenario, shop } from "./scenario.js";
import { storedJobs } from "./support.js";

const SERVICE = fileURLToPath(new URL("service.mjs", import.meta.url));

/** A real process on the built package. `lines` gets what it prints. */
function service(kind, url, role) {
  const child = spawn(process.execPath, [SERVICE, kind, url, role], { stdio: ["ignore", "pipe", "inherit"] });
  const lines: string[] = [];
  createInterface(child.stdout).on("line", (line) => lines.push(line));
  const closed = once(child, "close");
  async function kill() {
    child.kill("SIGKILL");
    await closed;
  }
  onTestFinished(kill);
  const printed = (start) => untilTrue(() => lines.find((line) => line.startsWith(start)));
  return { lines, closed, kill, printed };
}

describe.each(KINDS)("on %s", (kind) => {
  it("two runtimes share waits, signals, schedules, notices and a workflow", async (context) => {
    const url = freshStoreUrl(context, kind);
    const made = shop();
    const { agents, clock, notify } = made;
    const runtimes = [await storeAt(url), await storeAt(url)].map((store) =>
      createRuntime({ agents, store, clock, notify }),
    );
    const store = await storeAt(url);
    onTestFinished(async () => void (await Promise.all(runtimes.map((each) => each.close({ timeoutMs: 0 })))));
    await playScenario(made, runtimes as any, store);
  });

  it("a run outlives kill -9 while it waits, and its notice one while it is delivered", async (context) => {
    const url = freshStoreUrl(context, kind);
    const first = service(kind, url, "start");
    await first.printed("waiting");
    await first.kill();
    const second = service(kind, url, "signal");
    const notice = await second.printed("notice");
    await second.kill();
    const third = service(kind, url, "serve");
    const store = await storeAt(url);
    await third.printed("notice");
    await until(async () => expect(await storedJobs(store)).toEqual([]));
    expect(notice).toMatch(/^notice ntc_\w+ completed paid$/);
    expect([first.lines, second.lines, third.lines]).toEqual([["asked", "waiting"], [notice], [notice]]);
  });

  it("a process whose runtime is idle ends by itself, with no close", async (context) => {
    const { closed, lines } = service(kind, freshStoreUrl(context, kind), "idle");
    expect([await closed, lines]).toEqual([
      [0, null],
      ["asked", "waiting", "swept"],
    ]);
  });
});
