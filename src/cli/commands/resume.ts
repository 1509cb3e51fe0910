import { limitsIn } from "../conversation.js";
import type { Flags } from "../flags.js";
import { withHost } from "../host.js";
import { RunPresenter } from "../run-presenter.js";
import type { Screen } from "../terminal/screen.js";

export function resume(screen: Screen, flags: Flags, [runId = ""]: readonly string[]): Promise<number> {
  return withHost(screen, flags, "continue", async (host) => {
    const run = await host.view.get(runId);
    const presenter = new RunPresenter(host);
    if (run.status !== "completed" && run.status !== "cancelled") await presenter.prepareModel();
    const limits = limitsIn(flags);
    if (limits && run.status === "waiting") screen.warn("The run is waiting, so its limits stay as they were.");
    return presenter.continue(run, () => host.view.resume(runId, { limits }));
  });
}
