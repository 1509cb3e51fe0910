import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { hasCode, messageOf } from "../../core/errors.js";
import { addUsage, NO_USAGE } from "../../core/usage.js";
import type { Conversation } from "../conversation.js";
import { wrongCall } from "../exit.js";
import type { Host } from "../host.js";
import { table } from "../terminal/columns.js";
import { counted, tokens } from "../terminal/format.js";
import { Undoer } from "./undoer.js";

/** A word in quotes, or one with a backslash before its spaces, as a terminal types a file that is dropped on it. */
const WORD = /"([^"]*)"|'([^']*)'|((?:\\.|\S)+)/g;

interface Command {
  readonly argument?: string;
  readonly help: string;
  run(rest: string): void | Promise<void>;
}

/** The lines of a chat that are for the command itself. What they print goes to standard error. */
export class ChatCommands {
  conversation: Conversation;
  readonly #host: Host;
  #undoer: Undoer | undefined;
  readonly #commands: ReadonlyMap<string, Command> = new Map<string, Command>([
    [
      "/file",
      { argument: "PATH", help: "copy a file or folder in, for the next message", run: (rest) => this.#file(rest) },
    ],
    ["/undo", { help: "take back the last turn's file changes; again for the turn before", run: () => this.#undo() }],
    ["/cost", { help: "show the tokens and cost of the last turn and of the session", run: () => this.#cost() }],
    ["/new", { help: "begin a new session", run: () => this.#new() }],
    ["/help", { help: "show this list", run: () => this.#help() }],
  ]);

  constructor(host: Host, conversation: Conversation) {
    this.#host = host;
    this.conversation = conversation;
  }

  /** A line that only begins with a path, such as "/tmp is full", is a message. */
  async take(line: string): Promise<"message" | "done" | "failed"> {
    const [, name = "", rest = ""] = /^(\/[a-z]+)(?:[ \t]+([^\n]*))?$/i.exec(line) ?? [];
    const command = this.#commands.get(name.toLowerCase());
    if (!command && (!name || rest)) {
      this.#undoer = undefined;
      return "message";
    }
    try {
      if (!command) throw wrongCall(`There is no command ${name}. /help lists them.`);
      if (Boolean(rest) !== Boolean(command.argument)) throw wrongCall(`Type: ${name} ${command.argument ?? ""}`);
      await command.run(rest);
      return "done";
    } catch (error) {
      if (hasCode(error, "runtime_closed")) throw error;
      this.#host.screen.error(messageOf(error));
      return "failed";
    }
  }

  #help(): void {
    const { screen } = this.#host;
    const rows = [
      ...[...this.#commands].map(([name, { argument, help }]) => [argument ? `${name} ${argument}` : name, help]),
      ["/exit", "leave, as Ctrl-D does"],
      ["Ctrl-C", "cancel the turn"],
    ];
    screen.note(table(rows, Number.POSITIVE_INFINITY).join("\n"));
  }

  async #file(rest: string): Promise<void> {
    const { screen } = this.#host;
    const atHome = (path: string): string => path.replace(/^~(?=$|\/)/, homedir);
    const unescaped = (word: string): string => (process.platform === "win32" ? word : word.replace(/\\(.)/g, "$1"));
    const words = existsSync(atHome(rest))
      ? [rest]
      : [...rest.matchAll(WORD)].map(([, double, single, bare = ""]) => double ?? single ?? unescaped(bare));
    const names = await this.conversation.attach(words.map(atHome));
    screen.note(`With your next message: ${screen.visible(names.join(", "))}`);
  }

  #undo(): Promise<void> {
    this.#undoer ??= new Undoer(this.#host, this.conversation);
    return this.#undoer.undoNext();
  }

  async #cost(): Promise<void> {
    const { screen } = this.#host;
    const runs = await this.conversation.runs();
    if (!runs[0]) return screen.note("Nothing has been spent in this session.");
    const total = runs.reduce((sum, { usage }) => addUsage(sum, usage), NO_USAGE);
    screen.note(`Last turn: ${tokens(runs[0].usage)}\nSession, ${counted(runs.length, "turn")}: ${tokens(total)}`);
    if (!total.cost) screen.note(screen.paint("dim", "The model has no prices, so there is no cost to show."));
  }

  async #new(): Promise<void> {
    const { screen } = this.#host;
    const old = this.conversation;
    this.conversation = await old.fresh();
    this.#undoer = undefined;
    const where = this.conversation.workspace === old.workspace ? "the same" : "an empty";
    screen.note(
      screen.plain(`New session ${this.conversation.sessionId}, in ${where} workspace. The last was ${old.sessionId}.`),
    );
  }
}
