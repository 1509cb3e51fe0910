import { Command, InvalidArgumentError, Option } from "commander";
import { REASONING_EFFORTS } from "../models/effort.js";
import { packageVersion } from "../packaging/location.js";
import type { Flags } from "./flags.js";
import { loadEnvFile } from "./settings/env-file.js";
import type { Screen } from "./terminal/screen.js";

/** Gives the exit code. `words` are the command's arguments. */
export type Action = (screen: Screen, flags: Flags, words: readonly string[]) => Promise<number>;

const FOOTER = `
Settings come from flags, then the environment and .env, then tsmanus.config.{ts,mjs}.
Set a model with a provider's key such as ARK_API_KEY, or with LLM_API_URL, LLM_API_KEY and LLM_MODEL.
Exit codes: 0 completed, 1 failed, 2 wrong call or settings, 3 waiting, 130 cancelled.

Example:
  tsmanus run "Sum the amount column and write report.md" --file sales.csv`;

function count(text: string): number {
  if (/^[1-9]\d{0,14}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number above 0.");
}

function port(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("It must be a whole number from 0 to 65535.");
}

function percentage(text: string): number {
  const percent = /^\d{1,3}%?$/.test(text) ? Number.parseInt(text, 10) : Number.NaN;
  if (percent <= 100) return percent;
  throw new InvalidArgumentError("It must be a whole percentage from 0 to 100.");
}

/** An empty value is most often an unset shell variable, and must not pass for the default. */
function filled(text: string): string {
  if (text.trim()) return text;
  throw new InvalidArgumentError("It must not be empty.");
}

function option(syntax: string, description: string, parse: (text: string) => unknown = filled): Option {
  const made = new Option(syntax, description);
  return syntax.includes("<") ? made.argParser(parse) : made;
}

function repeatable(syntax: string, description: string): Option {
  return new Option(syntax, description).argParser((text: string, earlier: string[] = []) => [
    ...earlier,
    filled(text),
  ]);
}

const CONFIG = option("--config <file>", "the config file (default: tsmanus.config.ts or .mjs)");
const STORE = option(
  "--store <path or URL>",
  "a SQLite file, or a PostgreSQL, MySQL or Redis URL (default: .tsmanus/tsmanus.db)",
);
const TENANT = option("--tenant <name>", "act in this tenant (default: default)");
const MODEL = [
  option("--model <provider:name>", "the model; or local, or local:PATH of a GGUF file"),
  option("--reasoning-effort <level>", "how much the model reasons (default: its provider decides)").choices(
    REASONING_EFFORTS,
  ),
  option("--max-output-tokens <n>", "the most tokens in one reply", count),
];
const YES = option("-y, --yes", "grant every approval (never settles an unknown outcome)");
const JSON_ONLY = option("--json", "print JSON alone");

const LOG_LEVELS: readonly string[] = ["debug", "info", "warn", "error", "silent"];

const READING = [STORE, CONFIG, TENANT, JSON_ONLY];
const MCP_FILES = repeatable("--mcp <file>", "add the tools of the MCP servers in this JSON file (repeatable)");
const TOOLS = [
  option("--actions <how>", "how the model acts (default: code for a local model, else tools)").choices([
    "tools",
    "code",
  ]),
  MCP_FILES,
  option("--browser", "add tools that browse, in a headless Chrome or Chromium"),
  option("--show-browser", "the same, in a window"),
];
const EXECUTING = [...MODEL, ...TOOLS, YES, ...READING];
const SERVICE = [
  option("--queue <url>", "a postgres:// or redis:// URL, through which workers get the runs"),
  option("--log-level <level>", "the least that is logged (default: info)").choices(LOG_LEVELS),
  ...[...MODEL, ...TOOLS, STORE, CONFIG],
];
const LIMITS = [
  option("--max-steps <n>", "the most model replies in the run", count),
  option("--token-budget <n>", "the most tokens in the run", count),
];
const STARTING = [
  repeatable("-f, --file <path>", "copy a file or folder into the workspace (repeatable)"),
  option("-w, --workspace <dir>", "the folder that the agent works in (default: one for each session)"),
  option("--session <id>", "continue this session, or begin it"),
  option("-c, --continue", "continue your last session").conflicts("session"),
  option("--agent <name>", "an agent or workflow of the config file (default: its first)"),
  option("--team", "split the goal into tasks, which a team runs side by side and reviews"),
  ...LIMITS,
];

interface Entry {
  readonly usage: string;
  readonly summary: string;
  readonly options: readonly Option[];
  /** A command's code is loaded only when it is called, so that the others start fast. */
  readonly load: () => Promise<Action>;
}

const COMMANDS: readonly Entry[] = [
  {
    usage: "run <goal...>",
    summary: "work on a goal; - reads it from standard input",
    options: [...STARTING, ...EXECUTING],
    load: async () => (await import("./commands/run.js")).run,
  },
  {
    usage: "chat",
    summary: "talk with the agent, turn by turn",
    options: [...STARTING, ...EXECUTING],
    load: async () => (await import("./commands/chat.js")).chat,
  },
  {
    usage: "serve",
    summary: "serve the HTTP API and the web console",
    options: [
      option("--port <n>", "the port, or 0 for any free one (default: 18080)", port),
      option("--host <address>", "the address; only loopback without authentication (default: 127.0.0.1)"),
      ...SERVICE,
    ],
    load: async () => (await import("./commands/serve.js")).serve,
  },
  {
    usage: "mcp",
    summary: "serve the agents to another assistant, as an MCP server on stdio",
    options: [
      option("--cwd <dir>", "start in this folder, with its .env, config file and store"),
      option("-w, --workspace <dir>", "the folder that all runs work in (default: one for each session)"),
      ...SERVICE,
    ],
    load: async () => (await import("./commands/mcp.js")).mcp,
  },
  {
    usage: "worker",
    summary: "carry out the runs that servers put on a queue",
    options: [option("--concurrency <n>", "how many runs at once (default: 50)", count), ...SERVICE],
    load: async () => (await import("./commands/worker.js")).worker,
  },
  {
    usage: "resume <run>",
    summary: "go on after a crash, a failure, a limit or a sleep",
    options: [...LIMITS, ...EXECUTING],
    load: async () => (await import("./commands/resume.js")).resume,
  },
  {
    usage: "runs",
    summary: "list runs, newest first",
    options: [
      option("--session <id>", "only this session's"),
      option("--status <status>", "running, waiting, completed, failed or cancelled"),
      option("--limit <n>", "how many (default: 50)", count),
      option("--before <run>", "only those begun before this run"),
      ...READING,
    ],
    load: async () => (await import("./commands/lists.js")).runs,
  },
  {
    usage: "show <run>",
    summary: "print a run, step by step",
    options: [option("--full", "with reasoning, and whole inputs and outputs"), ...READING],
    load: async () => (await import("./commands/show.js")).show,
  },
  {
    usage: "requests",
    summary: "list what runs need from a person",
    options: READING,
    load: async () => (await import("./commands/lists.js")).requests,
  },
  {
    usage: "approve <id> [request]",
    summary: "approve a call and go on (takes a request's or a run's id)",
    options: [option("--reason <text>", "kept with the approval", String), ...EXECUTING],
    load: async () => (await import("./commands/respond.js")).approve,
  },
  {
    usage: "deny <id> [request]",
    summary: "deny a call and go on",
    options: [option("--reason <text>", "told to the model", String), ...EXECUTING],
    load: async () => (await import("./commands/respond.js")).deny,
  },
  {
    usage: "answer <id> [text...]",
    summary: "answer a question, or settle an unknown outcome, and go on",
    options: [
      option("--happened", "the interrupted call took effect").conflicts("notHappened"),
      option("--not-happened", "it did not take effect"),
      option("--result <text>", "what it returned, with --happened").conflicts("notHappened"),
      ...EXECUTING,
    ],
    load: async () => (await import("./commands/respond.js")).answer,
  },
  {
    usage: "signal <name> [payload]",
    summary: "send a signal, with JSON as its payload, and go on with the run that waits for it",
    options: [
      option("--idempotency-key <key>", "a second signal of this name with this key does nothing"),
      ...EXECUTING,
    ],
    load: async () => (await import("./commands/signal.js")).signal,
  },
  {
    usage: "schedules",
    summary: "list schedules, the next that is due first",
    options: READING,
    load: async () => (await import("./commands/lists.js")).schedules,
  },
  {
    usage: "unschedule <id>",
    summary: "remove a schedule",
    options: [option("--user <name>", "whose it is (default: your own)"), ...READING],
    load: async () => (await import("./commands/unschedule.js")).unschedule,
  },
  {
    usage: "notices",
    summary: "list the notices that have not got through",
    options: READING,
    load: async () => (await import("./commands/lists.js")).notices,
  },
  {
    usage: "cancel <run>",
    summary: "end a run, whichever process executes it",
    options: READING,
    load: async () => (await import("./commands/cancel.js")).cancel,
  },
  {
    usage: "recover",
    summary: "go on with every run that is due or whose process died, in all tenants",
    options: [...MODEL, ...TOOLS, STORE, CONFIG, JSON_ONLY],
    load: async () => (await import("./commands/recover.js")).recover,
  },
  {
    usage: "migrate",
    summary: "copy a store whole into an empty one, and verify the copy",
    options: [
      option("--from <path or URL>", "the store to copy, which no process may be using"),
      option("--to <path or URL>", "an empty store, or one that an interrupted copy left (default: TSMANUS_STORE)"),
      option("--no-memories", "leave the long-term memories behind, as a MySQL target must"),
      JSON_ONLY,
    ],
    load: async () => (await import("./commands/migrate.js")).migrate,
  },
  {
    usage: "replay <run>",
    summary: "show where today's code departs from a run, or from a recording's file",
    options: [
      option("--all", "every difference, not just the first"),
      option("--test <file>", "write a regression test (.mjs), with the recording beside it"),
      option("--middleware", "pass the calls through the extensions' wrapTool too"),
      ...TOOLS,
      ...READING,
    ],
    load: async () => (await import("./commands/replay.js")).replay,
  },
  {
    usage: "eval <file>",
    summary: "run the cases of a file, and check their answers, calls and files",
    options: [
      repeatable("--case <name>", "only this case (repeatable)"),
      option("--repeat <n>", "runs of each case (default: the file's repeat, else 1)", count),
      option("--concurrency <n>", "runs at once (default: 1)", count),
      option("--min-pass <percent>", "the share of runs that must pass (default: 100)", percentage),
      option("--resume <id>", "go on with an earlier evaluation"),
      option("--agent <name>", "run every case on this agent"),
      ...[...LIMITS, ...MODEL, ...TOOLS, YES, STORE, CONFIG, JSON_ONLY],
    ],
    load: async () => (await import("./commands/eval.js")).evalCommand,
  },
  {
    usage: "login <server>",
    summary: "sign in to an MCP server, in a browser",
    options: [MCP_FILES, CONFIG],
    load: async () => (await import("./mcp/login/commands.js")).login,
  },
  {
    usage: "logout <server>",
    summary: "sign out of an MCP server",
    options: [MCP_FILES, CONFIG],
    load: async () => (await import("./mcp/login/commands.js")).logout,
  },
  {
    usage: "init",
    summary: "write a config, a tool and a test into this folder",
    options: [],
    load: async () => (await import("./commands/init.js")).init,
  },
  {
    usage: "doctor",
    summary: "check the model, the store, Python and the sandbox",
    options: [...MODEL, ...TOOLS, STORE, CONFIG, JSON_ONLY],
    load: async () => (await import("./commands/doctor.js")).doctor,
  },
];

export function createProgram(screen: Screen, onExit: (code: number) => void): Command {
  const program = new Command("tsmanus")
    .description("Give an agent a goal and files. Every step is stored, so a run can wait, crash and go on.")
    .version(packageVersion())
    .addHelpText("after", FOOTER)
    .exitOverride()
    .configureHelp({ subcommandTerm: (command) => command.name() })
    .configureOutput({ outputError: (text) => screen.error(text.replace(/^error: /, "")) });
  for (const { usage, summary, options, load } of COMMANDS) {
    const command = program.command(usage).description(summary);
    for (const each of options) command.addOption(each);
    command.action(async () => {
      // `doctor` loads it itself, and reports a broken file among its other findings. `mcp` changes folder first.
      if (command.name() !== "doctor" && command.name() !== "mcp") loadEnvFile(screen);
      onExit(await (await load())(screen, command.opts<Flags>(), command.args));
    });
  }
  return program;
}
