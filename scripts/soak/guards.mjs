import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** Edits to the built package, as `[source file, text, replacement]`, that each take one guard out. */
export const GUARDS = {
  /** An interrupted call is simply run again. */
  "once-only": [
    ["tools/turn.ts", "isRepeatable(started)", "true"],
    ["tools/execute.ts", "earlier?.idempotent && tool.idempotent", "true"],
  ],
  /** An interrupted call is reported as failed. */
  "unknown-outcome": [
    ["tools/interrupted.ts", "!mustSettle(started)", "true"],
    ["tools/results.ts", 'status: "unknown"', 'status: "error"'],
  ],
  /** A call starts without its approval. */
  approval: [["tools/gate.ts", 'if (decision === "allow" && !needsConfirmation)', "if (true)"]],
  /** One approval covers every call of its turn. */
  "approval-per-call": [
    [
      "tools/gate.ts",
      "if (call.open)",
      "if (host.run.turn.calls.some((each) => each.approved)) return; if (call.open)",
    ],
    ["tools/turn.ts", "if (call.open &&", "if (call.open && !host.run.answers &&"],
  ],
  /** A call does not wait for its intent to be stored. */
  "intent-first": [["tools/execute.ts", "await host.commit(", "call.started = started; host.commit("]],
  /** An intent is not flushed. Only a loss of power would show it, so the kit sees this and the soak does not. */
  flush: [["tools/execute.ts", 'flush: effect === "external"', "flush: false"]],
  /** Business keys are ignored. */
  "business-key": [["tools/business-keys.ts", "if (key === void 0)", "if (true)"]],
  /** A signal stays in the store when it is used. */
  "signal-once": [
    ["tools/waits.ts", "jobs: [removal(signal)]", "jobs: []"],
    ["runtime/jobs/start-scheduled.ts", "[next, removal(signal)]", "[next]"],
  ],
  /** What a tool schedules is stored only by an attempt that no crash has interrupted. */
  "schedule-in-reconcile": [["tools/interrupted.ts", "if (!changes ||", "if (true ||"]],
};

/** Copies the built package into `dir`, so that a later build cannot change it, and takes `guard` out of the copy. */
export function copyPackage(dir, guard) {
  cpSync(join(ROOT, "dist"), join(dir, "dist"), { recursive: true, filter: (path) => !path.endsWith(".d.ts") });
  cpSync(join(ROOT, "package.json"), join(dir, "package.json"));
  symlinkSync(join(ROOT, "node_modules"), join(dir, "node_modules"), "junction");
  const kernel = join(dir, "dist/chunks/kernel.js");
  const sources = readFileSync(kernel, "utf8").split(/^(?=\/\/ src\/)/m);
  for (const [file, text, replacement] of guard ? GUARDS[guard] : []) {
    const at = sources.findIndex((code) => code.startsWith(`// src/${file}\n`) && code.includes(text));
    if (at < 0) throw new Error(`The build of ${file} has no \`${text}\`. Update the guard "${guard}".`);
    sources[at] = sources[at].replace(text, replacement);
  }
  writeFileSync(kernel, sources.join(""));
}
