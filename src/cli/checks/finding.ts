import { messageOf } from "../../core/errors.js";
import type { Diagnosis } from "../../toolkit/diagnose.js";
import { EXIT } from "../exit.js";

export interface Finding extends Diagnosis {
  readonly check: string;
  /** The exit code that it calls for. A finding that is not `ok` and has 0 is a warning. */
  readonly exitCode: number;
}

/** A check that throws is a finding too: the library's errors say how to mend their cause. */
export async function examine(check: string, exitCode: number, diagnose: () => Promise<Diagnosis>): Promise<Finding> {
  const diagnosis = await diagnose().catch((error: unknown) => ({ ok: false, detail: messageOf(error) }));
  return { check, ...diagnosis, exitCode: diagnosis.ok ? EXIT.completed : exitCode };
}
