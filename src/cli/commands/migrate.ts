import { systemClock } from "../../core/clock.js";
import { indexOf } from "../../memory/analysis.js";
import { copyStore, type MigrationProgress } from "../../stores/migration/migrate.js";
import type { StoreCounts } from "../../stores/migration/part.js";
import { EXIT, wrongCall } from "../exit.js";
import type { Flags } from "../flags.js";
import type { Screen } from "../terminal/screen.js";

/** Between lines of progress, where there is no terminal to show it on. */
const NOTE_EVERY_MS = 5_000;

const STAGES = { check: "Checking the target", copy: "Copying", verify: "Verifying" } as const;

function listed(counts: StoreCounts): string {
  return Object.entries(counts)
    .map(([name, count]) => `${name} ${count.toLocaleString("en")}`)
    .join(", ");
}

export async function migrate(screen: Screen, flags: Flags): Promise<number> {
  const { from, to = process.env.TSMANUS_STORE?.trim() } = flags;
  if (!from || !to) throw wrongCall("Name both stores: tsmanus migrate --from PATH_OR_URL --to PATH_OR_URL.");
  let notedAt = systemClock.monotonic();
  function onProgress({ stage, ...counts }: MigrationProgress): void {
    if (screen.isAnimated) screen.busy(`${STAGES[stage]}: ${listed(counts)}`);
    else if (systemClock.monotonic() - notedAt >= NOTE_EVERY_MS) {
      notedAt = systemClock.monotonic();
      screen.note(`${STAGES[stage]}: ${listed(counts)}`);
    }
  }
  const counts = await copyStore({ from, to, memories: flags.memories, onProgress }, indexOf).finally(() =>
    screen.busy(undefined),
  );
  if (flags.json) screen.json(counts);
  else screen.print(`Copied and verified: ${listed(counts)}.`);
  return EXIT.completed;
}
