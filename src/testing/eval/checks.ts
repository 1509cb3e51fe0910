import { lstat, readFile } from "node:fs/promises";
import { messageOf } from "../../core/errors.js";
import { canonicalJson, isRecord, type Json } from "../../core/json.js";
import { head, tail } from "../../core/text.js";
import { checkRegular, ifMissing } from "../../toolkit/workspace/disk.js";
import { locate, openWorkspace } from "../../toolkit/workspace/workspace.js";
import { gitStateOf } from "./repository.js";
import type { Expectation, TextChecks } from "./suite.js";

const MAX_FILE_BYTES = 16_000_000;
const MAX_QUOTED_CHARS = 120;
/** With or without commas between its thousands. A dash that follows a letter or digit is not a sign. */
const NUMBER = /(?:(?<![a-z\d])-)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?/gi;

/** What came of one run. */
export interface Outcome {
  readonly status: string;
  readonly reason?: string;
  readonly text: string;
  readonly output?: unknown;
  /** Those that ran, in the order in which they began. */
  readonly calls: readonly { readonly tool: string; readonly input: unknown; readonly result?: string }[];
  readonly workspace: string;
  /** Code may run where there is no sandbox. */
  readonly isApproved?: boolean;
}

/** A sentence for each check that does not hold. */
export async function judge(expected: Expectation, outcome: Outcome): Promise<string[]> {
  const { status = "completed", answer, output, files = {}, git, commands = [] } = expected;
  const failures: string[] = [];
  if (outcome.status !== status)
    failures.push(`The run is ${outcome.status}${outcome.reason ? ` (${outcome.reason})` : ""}, not ${status}.`);
  if (answer) failures.push(...judgeText("The answer", outcome.text, answer));
  if (output !== undefined && !holds(outcome.output, output))
    failures.push(`The output is ${quoted(outcome.output ?? null)}, which lacks ${quoted(output)}.`);
  failures.push(...judgeCalls(expected, outcome.calls));
  for (const [path, checks] of Object.entries(files)) failures.push(...(await judgeFile(outcome, path, checks)));
  if (git) failures.push(...(await judgeGit(outcome, git)));
  for (const command of commands) failures.push(...(await judgeCommand(outcome, command)));
  return failures;
}

function quoted(value: unknown): string {
  const text = JSON.stringify(value);
  return text.length > MAX_QUOTED_CHARS ? `${head(text, MAX_QUOTED_CHARS)}...` : text;
}

/** An object may have more fields than are wanted. A list must have just the wanted items. */
function holds(actual: unknown, wanted: unknown): boolean {
  if (Array.isArray(wanted))
    return (
      Array.isArray(actual) && actual.length === wanted.length && wanted.every((each, at) => holds(actual[at], each))
    );
  if (!isRecord(wanted)) return actual === wanted;
  return isRecord(actual) && Object.entries(wanted).every(([key, each]) => holds(actual[key], each));
}

function judgeText(subject: string, given: string, checks: TextChecks): string[] {
  const { equals, contains = [], excludes = [], matches, number, json } = checks;
  const tidy = (text: string): string => text.replaceAll("\r\n", "\n").trim();
  const text = tidy(given);
  const has = (part: string): boolean => text.toLowerCase().includes(part.replaceAll("\r\n", "\n").toLowerCase());
  const numbers = (): number[] => (text.match(NUMBER) ?? []).map((digits) => Number(digits.replaceAll(",", "")));
  const faults = [
    equals !== undefined && text !== tidy(equals) && `is not ${quoted(tidy(equals))}`,
    ...contains.map((part) => !has(part) && `lacks ${quoted(part)}`),
    ...excludes.map((part) => has(part) && `contains ${quoted(part)}`),
    matches && !matches.test(text) && `does not match /${matches.source}/`,
    number !== undefined && !numbers().includes(number) && `lacks the number ${number}`,
    json !== undefined && canonicalOf(text) !== canonicalJson(json) && `is not the JSON ${quoted(json)}`,
  ].filter(Boolean);
  return faults.length > 0 ? [`${subject} ${faults.join(", and ")}. It is ${quoted(text)}.`] : [];
}

function canonicalOf(text: string): string | undefined {
  try {
    return canonicalJson(JSON.parse(text) as Json);
  } catch {
    return undefined;
  }
}

/** A star at the end stands for any rest of a name. */
function isNamed(tool: string, wanted: string): boolean {
  return wanted.endsWith("*") ? tool.startsWith(wanted.slice(0, -1)) : tool === wanted;
}

function judgeCalls({ calls = [], noCalls = [] }: Expectation, made: Outcome["calls"]): string[] {
  const failures = noCalls.flatMap((name) =>
    made.some(({ tool }) => isNamed(tool, name)) ? `${name} was called.` : [],
  );
  let from = 0;
  for (const { tool, input = {}, result } of calls) {
    const alike = made.filter((call, index) => index >= from && isNamed(call.tool, tool) && holds(call.input, input));
    const faults = alike.map((call) => {
      if (!result) return [];
      return call.result === undefined
        ? [`${call.tool} failed.`]
        : judgeText(`The result of ${call.tool}`, call.result, result);
    });
    const found = alike[faults.findIndex((each) => each.length === 0)];
    if (!found && alike.length > 0) return [...failures, ...(faults.at(-1) ?? [])];
    const at = found ? made.indexOf(found) : -1;
    if (at === -1) {
      const where = from > 0 ? ` after ${made[from - 1]?.tool}` : "";
      const others = made.slice(from).flatMap((call) => (isNamed(call.tool, tool) ? quoted(call.input) : []));
      const fault = others.length > 0 ? ` with ${quoted(input)}, but with ${others[0]}` : "";
      return [...failures, `${tool} was not called${where}${fault}.`];
    }
    from = at + 1;
  }
  return failures;
}

async function judgeFile({ workspace }: Outcome, path: string, checks: TextChecks | null): Promise<string[]> {
  try {
    // The agent made this file, which may be a link that leads out of the workspace.
    const file = await locate(await openWorkspace(workspace, []), path, "read");
    const stats = await lstat(file.path).catch(ifMissing);
    if (!checks) return stats ? [`${path} exists.`] : [];
    if (!stats) return [`${path} does not exist.`];
    checkRegular(file, stats);
    if (stats.size > MAX_FILE_BYTES) return [`${path} has more than ${MAX_FILE_BYTES} bytes, so it is not checked.`];
    return judgeText(path, await readFile(file.path, "utf8"), checks);
  } catch (error) {
    return [`${path} cannot be checked: ${messageOf(error)}`];
  }
}

async function judgeGit({ workspace }: Outcome, checks: NonNullable<Expectation["git"]>): Promise<string[]> {
  try {
    const state = await gitStateOf(workspace);
    const { commits = state.commits, message } = checks;
    const lists = (["committed", "uncommitted"] as const).flatMap((key) => {
      const [found, wanted] = [state[key].toSorted(), (checks[key] ?? state[key]).toSorted()];
      return holds(found, wanted) ? [] : `The ${key} changes are in ${quoted(found)}, not in ${quoted(wanted)}.`;
    });
    return [
      ...(commits === state.commits ? [] : [`The number of new commits is ${state.commits}, not ${commits}.`]),
      ...lists,
      ...(message ? judgeText("The commit message", state.message, message) : []),
    ];
  } catch (error) {
    return [`The repository cannot be checked: ${messageOf(error)}`];
  }
}

async function judgeCommand({ workspace, isApproved = false }: Outcome, command: string): Promise<string[]> {
  const { failureOf } = await import("./command.js");
  const output = await failureOf(command, (await openWorkspace(workspace)).root, isApproved).catch(messageOf);
  return output === undefined
    ? []
    : [`${quoted(command)} fails: ${JSON.stringify(tail(output, 2 * MAX_QUOTED_CHARS))}`];
}
