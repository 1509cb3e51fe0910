import { resultIn } from "../../core/projection.js";
import { EXIT } from "../exit.js";
import type { Flags } from "../flags.js";
import { withHost } from "../host.js";
import type { Screen } from "../terminal/screen.js";

export function cancel(screen: Screen, flags: Flags, [runId = ""]: readonly string[]): Promise<number> {
  return withHost(screen, flags, "read", async ({ view }) => {
    const before = await view.get(runId);
    await (await view.open(runId)).cancel();
    const run = await view.get(runId);
    if (flags.json) screen.json(resultIn(run));
    else if (run.status === "cancelled" && before.status !== "cancelled") screen.print(`Cancelled ${runId}.`);
    else screen.print(`Nothing to cancel: ${runId} had already ended as ${run.status}.`);
    return EXIT.completed;
  });
}
