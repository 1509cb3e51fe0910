import type { CodeOutcome } from "../process/run-code.js";

/** Notes the last two commands, and leaves `$_` as it was. */
const NOTE_COMMAND = '{ __ran=$__next __next=$BASH_COMMAND __arg=$_; : "$__arg"; } 2>/dev/null';

/**
 * Runs the command on standard input, so that its size is free. Errors go the way of the output, in order.
 * After exit code 1 it prints the last command that ran, between NUL characters.
 */
export const LAUNCHER = String.raw`exec 2>&1; __next=; trap '${NOTE_COMMAND}' DEBUG; eval "$(cat)" </dev/null
{ set -- $? "$__ran"; trap - DEBUG; set +x; } 2>/dev/null
[ "$1" != 1 ] || printf '\0last:%.200s\0' "$2"
exit "$1"`;

/** Also waits for what the command starts with `&`, which would otherwise end with the shell. */
export const BACKGROUND_LAUNCHER = 'exec 2>&1; eval "$(cat)" </dev/null; set -- $?; wait; exit "$1"';

const LAST_COMMAND = /\0last:([^\0]{0,200})\0/;

/** Programs for which exit code 1 is an answer. They report trouble with a higher one. */
const ANSWERS: readonly (readonly [program: RegExp, meaning: string])[] = [
  [/^(?:[efz]?grep|rg|pgrep|git grep)(?: |$)/, "No match."],
  [/^(?:diff|cmp|git diff) /, "They differ."],
  [/^(?:test|\[\[?) /, "The condition is false."],
  [/^(?:which|command -v) /, "Not found."],
];

/** The trap does not see into a subshell, so the command before one could be taken for the last. */
const SUBSHELL = /(?:^|[;&|{]|\b(?:then|do|else))[ \t]{0,80}\(/m;

/** Takes the launcher's report out of the output, and turns an exit code that is only an answer into a success. */
export function readExitCode(command: string, outcome: CodeOutcome): CodeOutcome {
  const last = outcome.code === 1 ? LAST_COMMAND.exec(outcome.output) : null;
  if (!last) return outcome;
  const output = outcome.output.replace(last[0], "");
  const program = (last[1] ?? "").replace(/^(?:\w+=\S* )*(?:\S*\/)?/, "");
  const meaning = ANSWERS.find(([pattern]) => pattern.test(program))?.[1];
  if (!meaning || SUBSHELL.test(command.replace(/'[^']*'|"[^"]*"/g, ""))) return { ...outcome, output };
  return { ...outcome, output, code: 0, notes: [meaning, ...outcome.notes] };
}
