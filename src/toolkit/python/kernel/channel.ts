import { randomUUID } from "node:crypto";
import { z } from "zod";
import type { CodeProcess } from "../../process/code-process.js";
import { MAX_FIGURES } from "./libraries-script.js";

const MAX_REPLY_CHARS = 64_000_000;

/** The model's code can write to the channel too, so a reply is checked like any input. */
const replySchema = z.object({
  code: z.number(),
  /** PNG, in base64. */
  figures: z.array(z.string()).max(MAX_FIGURES),
  /** The absolute path of a file that was not found. */
  file: z.string().max(4096).optional(),
  /** Names that were not found, perhaps in one of `tables`. */
  columns: z.array(z.string().max(2000)).max(20).optional(),
  tables: z
    .array(
      z.object({
        name: z.string().max(200),
        kind: z.enum(["Columns", "Keys"]),
        names: z.array(z.string().max(400)).max(2000),
      }),
    )
    .max(2)
    .optional(),
});

export type Reply = z.infer<typeof replySchema>;

/** Sends blocks to the kernel's script, and parts its replies from what the code prints. */
export class Channel {
  readonly #process: CodeProcess;
  readonly #marker = `tsmanus-${randomUUID()}`;
  /** The end of the output so far, which may be the start of the marker. */
  #held = Buffer.alloc(0);
  #line = "";
  #reply: Reply | undefined;
  #hasAllOutput = false;
  #resolve: ((reply: Reply) => void) | undefined;

  constructor(process: CodeProcess) {
    this.#process = process;
    const { stdout, stderr } = process.child;
    stdout?.on("data", (chunk: Buffer) => this.#takeOutput(chunk));
    stdout?.on("close", () => process.output.add(this.#held));
    stderr?.setEncoding("utf8").on("data", (text: string) => this.#takeLines(text));
  }

  /** Never resolves if the process ends first. */
  send(code: string): Promise<Reply> {
    this.#reply = undefined;
    this.#hasAllOutput = false;
    this.#process.child.stdin?.write(`${JSON.stringify({ code, marker: this.#marker })}\n`);
    return new Promise((resolve) => {
      this.#resolve = resolve;
    });
  }

  #takeOutput(chunk: Buffer): void {
    const bytes = Buffer.concat([this.#held, chunk]);
    const at = bytes.indexOf(this.#marker);
    const end = at >= 0 ? at : Math.max(0, bytes.length - this.#marker.length);
    this.#process.output.add(bytes.subarray(0, end));
    this.#held = bytes.subarray(at >= 0 ? at + this.#marker.length : end);
    this.#hasAllOutput ||= at >= 0;
    this.#settle();
  }

  #takeLines(text: string): void {
    const [first = "", ...rest] = text.split("\n");
    this.#line += first;
    for (const next of rest) {
      this.#takeLine(this.#line);
      this.#line = next;
    }
    if (this.#line.length <= MAX_REPLY_CHARS) return;
    this.#line = "";
    void this.#process.kill();
  }

  /** A line without the marker is what the sandbox or Python says when it cannot start. */
  #takeLine(line: string): void {
    if (!line.startsWith(this.#marker)) {
      if (line !== "") this.#process.output.add(Buffer.from(`${line}\n`));
      return;
    }
    try {
      this.#reply = replySchema.parse(JSON.parse(line.slice(this.#marker.length)));
      this.#settle();
    } catch {
      void this.#process.kill();
    }
  }

  #settle(): void {
    if (this.#reply && this.#hasAllOutput) this.#resolve?.(this.#reply);
  }
}
