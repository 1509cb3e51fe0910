import type { Request } from "../core/requests.js";
import type { RunResult } from "../core/result.js";
import type { Flags } from "./flags.js";

export function shellWord(word: string): string {
  if (/^[\p{L}\p{N}_@%+:,./-]+$/u.test(word)) return word;
  return process.platform === "win32" ? `"${word}"` : `'${word.replaceAll("'", "'\\''")}'`;
}

/** How the user reached this program, which is how they can reach it again. */
function programWords(): string[] {
  const script = process.argv[1] ?? "";
  if (process.env.npm_command === "exec") return ["npx", "tsmanus"];
  if (!/node_modules[\\/]/.test(script) && !script.endsWith(".js")) return ["tsmanus"];
  return ["node", script];
}

/** Command lines that go on from here. They carry the settings that were given as flags. */
export class NextCommands {
  readonly #flags: Flags;

  constructor(flags: Flags) {
    this.#flags = flags;
  }

  /** `words` begin with the name of a command that executes a run. */
  executing(...words: string[]): string {
    const { model, reasoningEffort, maxOutputTokens, actions, mcp = [], browser, showBrowser, yes } = this.#flags;
    const tools = [
      ...(reasoningEffort ? ["--reasoning-effort", reasoningEffort] : []),
      ...(maxOutputTokens ? ["--max-output-tokens", String(maxOutputTokens)] : []),
      ...(actions ? ["--actions", actions] : []),
      ...mcp.flatMap((file) => ["--mcp", file]),
      ...(showBrowser ? ["--show-browser"] : browser ? ["--browser"] : []),
    ];
    return this.reading(...words, ...(model ? ["--model", model] : []), ...tools, ...(yes ? ["--yes"] : []));
  }

  reading(...words: string[]): string {
    const { store, config, tenant } = this.#flags;
    const given = Object.entries({ store, config, tenant }).flatMap(([name, value]) =>
      value ? [`--${name}`, value] : [],
    );
    return [...programWords(), ...words, ...given].map(shellWord).join(" ");
  }

  forRequest({ id, kind }: Request): string[] {
    if (kind === "approval") return [this.executing("approve", id), this.executing("deny", id)];
    if (kind === "question") return [this.executing("answer", id, "YOUR ANSWER")];
    return [this.executing("answer", id, "--happened"), this.executing("answer", id, "--not-happened")];
  }

  /** A name that begins with a dash would be read as a flag, unless it follows `--`. */
  forSignal(name: string, ...flags: string[]): string {
    if (!name.startsWith("-")) return this.executing("signal", name, "PAYLOAD_AS_JSON", ...flags);
    return `${this.executing("signal", ...flags)} -- ${shellWord(name)} PAYLOAD_AS_JSON`;
  }

  /** Absent where resuming would change nothing. */
  forResuming({ runId, status, reason, steps, usage }: RunResult & { readonly steps: number }): string | undefined {
    if (status === "completed" || status === "cancelled" || reason === "gave_up") return undefined;
    if (reason === "max_steps") return this.executing("resume", runId, "--max-steps", String(steps * 2));
    if (reason !== "token_budget") return this.executing("resume", runId);
    return this.executing("resume", runId, "--token-budget", String((usage.input + usage.output) * 2));
  }
}
