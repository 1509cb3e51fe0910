import { inspect } from "node:util";
import { CommanderError } from "commander";
import { messageOf, TSManusError } from "../core/errors.js";
import { EXIT } from "./exit.js";
import { createProgram } from "./program.js";
import { Interrupted } from "./signals.js";
import { Screen } from "./terminal/screen.js";

/** Runs one command, and gives its exit code once all output is written. */
export async function main(args: readonly string[]): Promise<number> {
  const screen = new Screen(process.stdout, process.stderr, process.env);
  const code = await runCommand(screen, args);
  await screen.flush();
  if (!screen.lostOutput) return code;
  screen.error(`Cannot write the output: ${messageOf(screen.lostOutput)}`);
  await screen.flush();
  return EXIT.failed;
}

async function runCommand(screen: Screen, args: readonly string[]): Promise<number> {
  let code: number = EXIT.completed;
  try {
    const program = createProgram(screen, (ended) => {
      code = ended;
    });
    await program.parseAsync(args, { from: "user" });
    return code;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.completed : EXIT.wrongCall;
    if (error instanceof Interrupted) return error.exitCode;
    screen.error(messageOf(error));
    if (process.env.TSMANUS_DEBUG) screen.note(screen.plain(inspect(error)));
    return error instanceof TSManusError ? EXIT.wrongCall : EXIT.failed;
  }
}
