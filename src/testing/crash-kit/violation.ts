const PROMISES = {
  once: "Promise 1 (a call starts once, after its intent is stored)",
  truth: "Promise 2 (an outcome is told as it is known)",
  approval: "Promise 3 (an approval covers one call, with its exact input)",
  wellFormed: "Promise 4 (every model request is well formed)",
  success: "Promise 6 (a failure never reads as success)",
  identity: "Promise 7 (a call acts for the tenant and user who started its run)",
  durable: "Durability (no run and no stored step is lost)",
  signal: "Signals (each is kept until it is used, and is used once)",
  schedule: "Schedules (none is lost, and each occurrence starts one run)",
  notice: "Notices (each comes at least once, with one id)",
  check: "Your check",
} as const;

/** A promise that one case broke. The kit adds which faults led there. */
export class InvariantViolation extends Error {
  constructor(promise: keyof typeof PROMISES, detail: string, cause?: unknown) {
    super(`${PROMISES[promise]} does not hold: ${detail}`, { cause });
  }
}
