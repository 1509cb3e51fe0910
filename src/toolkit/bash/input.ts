import { z } from "zod";
import { type CodeInput, timeoutInput } from "../process/code-tool.js";
import type { HostRules } from "../process/network/hosts.js";

export interface BashInput extends CodeInput {
  readonly command?: string;
  readonly background?: boolean;
  readonly output?: number;
  readonly stop?: number;
}

const processNumber = z.number().int().min(0).max(1_000_000).optional();

/** Whether a call only reads or stops a background process. */
export function startsNoCode({ output, stop }: BashInput): boolean {
  return Boolean(output || stop);
}

/** Some models fill in every field, so an empty command and the number 0 count as left out. */
export function bashInput(hosts: HostRules): z.ZodType<BashInput> {
  return z
    .object({
      // The shell would drop it, and so run something else than what was approved.
      command: z
        .string()
        .refine((command) => !command.includes("\0"), "A command cannot hold a NUL character.")
        .optional(),
      timeout: timeoutInput,
      background: z.boolean().optional().describe("Leave it running, as for a server."),
      output: processNumber.describe("In place of command: a background process to read."),
      stop: processNumber.describe("In place of command: a background process to stop."),
      ...hosts.input,
    })
    .refine(({ command, output, stop }) => [command, output, stop].filter(Boolean).length === 1, {
      error: 'Give exactly one of "command", "output" and "stop".',
    })
    .refine(({ command, background, hosts }) => command || !(background || hosts?.length), {
      error: '"background" and "hosts" go with "command".',
    });
}
