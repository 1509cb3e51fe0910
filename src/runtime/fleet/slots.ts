import { clock } from "../../core/clock.js";
import type { Drive } from "../drive/drive.js";

/** A run keeps its slot at least this long, so that taking turns never costs more than the work. */
const LEAST_TURN_MS = 5_000;

/** The runs that count towards a worker's concurrency, oldest first. */
export class Slots {
  readonly size: number;
  readonly #held = new Map<Drive, number>();

  constructor(size: number) {
    this.size = size;
  }

  /** Until the drive ends or begins to wait for children: they need slots themselves. */
  async hold(drive: Drive): Promise<void> {
    this.#held.set(drive, clock.monotonic());
    await new Promise<void>((resolve) => {
      drive.ended.then(resolve);
      drive.onDelegated = resolve;
    });
    this.#held.delete(drive);
    drive.mustYield = true;
  }

  /** For each waiting tenant with less than its share, a run of the tenant with the most gives way at its next step. */
  makeRoomFor(tenants: readonly string[]): void {
    if (this.#held.size < this.size) return;
    const staying = new Map<string, Drive[]>();
    for (const drive of this.#held.keys()) {
      const { tenant } = drive.info;
      if (!staying.has(tenant)) staying.set(tenant, []);
      if (!drive.mustYield) staying.get(tenant)?.push(drive);
    }
    for (const tenant of new Set(tenants)) {
      const has = staying.get(tenant)?.length ?? 0;
      const most = [...staying.values()].reduce((a, b) => (b.length > a.length ? b : a));
      const [oldest] = most;
      if (!oldest || (has > 0 && most.length <= has + 1)) continue;
      if (clock.monotonic() - (this.#held.get(oldest) as number) < LEAST_TURN_MS) return;
      oldest.mustYield = true;
      most.shift();
    }
  }
}
