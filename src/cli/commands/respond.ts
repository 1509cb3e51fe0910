import { systemClock } from "../../core/clock.js";
import { TSManusError } from "../../core/errors.js";
import { resultIn } from "../../core/projection.js";
import type { Answer, Request } from "../../core/requests.js";
import type { RunSummary } from "../../core/result.js";
import { isUnfinished } from "../../core/state.js";
import { isExpired } from "../../tools/requests.js";
import { EXIT, wrongCall } from "../exit.js";
import type { Flags } from "../flags.js";
import { agentNamed, type Host, warnOfMissingAgent, withHost } from "../host.js";
import { RunPresenter } from "../run-presenter.js";
import type { Screen } from "../terminal/screen.js";

const REQUEST_ID = /^run_\w+\.\S+$/;

const KINDS: Readonly<Record<Request["kind"], { readonly name: string; readonly remedy: string }>> = {
  approval: { name: "approval", remedy: "Use approve or deny" },
  question: { name: "question", remedy: "Use answer, with your text" },
  outcome: { name: "unknown outcome", remedy: "Use answer, with --happened or --not-happened" },
};

export function approve(screen: Screen, flags: Flags, ids: readonly string[]): Promise<number> {
  return respond(screen, flags, ids, "approval", { approve: true, reason: flags.reason });
}

export function deny(screen: Screen, flags: Flags, ids: readonly string[]): Promise<number> {
  return respond(screen, flags, ids, "approval", { approve: false, reason: flags.reason });
}

export async function answer(screen: Screen, flags: Flags, words: readonly string[]): Promise<number> {
  const ids = words.slice(0, REQUEST_ID.test(words[1] ?? "") ? 2 : 1);
  const text = words.slice(ids.length).join(" ");
  const { happened = false, notHappened, result } = flags;
  if (happened || notHappened) {
    if (text) throw wrongCall("Give either the text of an answer, or --happened or --not-happened.");
    return respond(screen, flags, ids, "outcome", { happened, result });
  }
  if (result !== undefined) throw wrongCall("--result goes with --happened.");
  if (text.trim()) return respond(screen, flags, ids, "question", { text });
  throw wrongCall("Give the text of your answer or, for an unknown outcome, --happened or --not-happened.");
}

/** `ids` are a request's, a run's, or a run's and then a request's. */
function respond(
  screen: Screen,
  flags: Flags,
  [first = "", second]: readonly string[],
  kind: Request["kind"],
  given: Answer,
): Promise<number> {
  return withHost(screen, flags, "continue", async (host) => {
    const [namedId = ""] = first.split(".");
    if (second !== undefined && first !== namedId) throw wrongCall("Name one request at a time.");
    // A child's request has the child's id in its own, and is answered at the root.
    const named = await host.view.get(namedId);
    const run = named.root && isUnfinished(named.status) ? await host.view.get(named.root.runId) : named;
    const { runId } = run;
    const requests = run.requests.filter(({ id }) => !named.root || named.requests.some((own) => own.id === id));
    const id = second ?? (first === namedId ? undefined : first);
    // The runtime refuses this answer, and says who was first.
    if (id !== undefined && !run.requests.some((each) => each.id === id)) await host.view.respond(runId, id, given);
    const request = findRequest(host, { ...run, requests }, id, kind);
    if (!isUnfinished(run.status)) return settleOnly(host, run, request, given);
    if (!agentNamed(host.agentSet, run.agent)) return answerOnly(host, run, request, given);
    const presenter = new RunPresenter(host);
    await presenter.prepareModel();
    return presenter.continue(run, () => host.view.respond(runId, request.id, given));
  });
}

/** The run is over, and has left a call of unknown outcome behind. */
async function settleOnly(
  { screen, view, flags }: Host,
  run: RunSummary,
  request: Request,
  given: Answer,
): Promise<number> {
  await view.respond(run.runId, request.id, given);
  if (flags.json) screen.json(resultIn(await view.get(run.runId)));
  else screen.print(`The outcome is stored. Run ${run.runId} stays ${run.status}.`);
  return EXIT.completed;
}

async function answerOnly(host: Host, run: RunSummary, request: Request, given: Answer): Promise<number> {
  const { screen, view, flags } = host;
  await view.respond(run.runId, request.id, given);
  if (flags.json) screen.json(resultIn(await view.get(run.runId)));
  warnOfMissingAgent(host, "answer", run);
  return EXIT.waiting;
}

function findRequest({ next }: Host, run: RunSummary, id: string | undefined, kind: Request["kind"]): Request {
  const { runId, requests, status } = run;
  const named = requests.filter((request) => id === undefined || request.id === id);
  const fitting = named.filter((request) => request.kind === kind);
  const [request = named[0]] = fitting;
  if (!request) {
    const problem = id === undefined ? `Run ${runId} has no open request` : `Request ${id} is not open`;
    throw new TSManusError("request_closed", `${problem}: the run is ${status}. Nothing was run.`);
  }
  if (request.kind !== kind) {
    const { name, remedy } = KINDS[request.kind];
    throw wrongCall(`Request ${request.id} is no ${KINDS[kind].name}, but the run's open ${name}. ${remedy}.`);
  }
  if (fitting.length > 1) {
    throw wrongCall(
      `Run ${runId} has ${fitting.length} open requests. Name one: ${fitting.map((each) => each.id).join(", ")}`,
    );
  }
  if (isExpired(request, systemClock.now())) {
    const advice = `To go on without the call: ${next.executing("resume", runId)}`;
    throw new TSManusError("request_closed", `Request ${request.id} has expired, which denies it. ${advice}`);
  }
  return request;
}
