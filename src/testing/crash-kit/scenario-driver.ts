import { hasCode, TSManusError } from "../../core/errors.js";
import type { Identity } from "../../core/identity.js";
import { toJson } from "../../core/json.js";
import type { Input } from "../../core/messages.js";
import { type Answer, isForUser, type Request } from "../../core/requests.js";
import type { RunResult } from "../../core/result.js";
import type { RunHandle, Runtime } from "../../runtime/api.js";
import type { CrashCase } from "./api.js";
import type { Recorder } from "./recorder.js";
import { judgeResult } from "./rules.js";
import { InvariantViolation } from "./violation.js";

const SESSION_ID = "crash-test";
const DEFAULT_IDENTITY: Identity = { tenant: "default", user: "user" };

export type Script = Omit<CrashCase, "store" | "check">;

/** The people of a case. They outlive every runtime, and repeat whatever they did not see confirmed. */
export class ScenarioDriver {
  /** One for each run that has ended. */
  readonly results: RunResult[] = [];
  readonly #script: Script;
  readonly #recorder: Recorder;
  readonly #user: Identity;
  readonly #approver: Identity;
  readonly #confirmedAnswers = new Set<string>();
  #runId: string | undefined;

  constructor(script: Script, recorder: Recorder) {
    this.#script = script;
    this.#recorder = recorder;
    this.#user = script.identity ?? DEFAULT_IDENTITY;
    this.#approver = script.approver ?? { tenant: this.#user.tenant, user: "approver", roles: ["approver"] };
  }

  /** Goes on from where the last call stopped. Rejects with `store_error` where a fault gets in the way. */
  async play(runtime: Runtime, isNewProcess: boolean): Promise<void> {
    await this.#recover(runtime, isNewProcess);
    const { input, followUps = [] } = this.#script;
    for (const next of [input, ...followUps].slice(this.results.length)) {
      const result = await this.#finish(runtime, await this.#start(runtime, next));
      const violation = judgeResult(this.#recorder, result);
      if (violation) throw violation;
      this.results.push(result);
      this.#runId = undefined;
    }
  }

  async #recover(runtime: Runtime, isNewProcess: boolean): Promise<void> {
    const [orphan] = await runtime.as(this.#user).runs({ sessionId: SESSION_ID, status: "running" });
    const { resumed, skipped } = await runtime.recover();
    if (!isNewProcess || !orphan || resumed.some(({ id }) => id === orphan.runId)) return;
    throw new InvariantViolation("durable", `recover() did not pick up the run. ${skipped[0]?.reason ?? ""}`);
  }

  async #start(runtime: Runtime, input: Input): Promise<RunHandle> {
    const { agents, agent = agents[0]?.name ?? "", context, limits } = this.#script;
    const options = { sessionId: SESSION_ID, idempotencyKey: `run-${this.results.length}`, context, limits };
    const run = await runtime.as(this.#user).start(agent, input, options);
    this.#runId ??= run.id;
    const inSession = await runtime.as(this.#user).runs({ sessionId: SESSION_ID, limit: 1_000 });
    if (run.id === this.#runId && inSession.length === this.results.length + 1) return run;
    throw new InvariantViolation("durable", "a start that was repeated with its idempotency key did not find its run.");
  }

  async #finish(runtime: Runtime, run: RunHandle): Promise<RunResult> {
    for (;;) {
      const result = await run.result();
      if (result.reason === "store_error") throw new TSManusError("store_error", result.error.message);
      if (result.status !== "waiting") return result;
      const [request] = result.requests;
      if (!request) throw new InvariantViolation("durable", "the run waits, with no request that anyone could answer.");
      await this.#respond(runtime, run.id, request);
    }
  }

  async #respond(runtime: Runtime, runId: string, request: Request): Promise<void> {
    if (this.#confirmedAnswers.has(request.id))
      throw new InvariantViolation("durable", "a request lost its confirmed answer.");
    const { answers } = this.#recorder;
    const answer = answers.get(request.id) ?? (await this.#script.answer?.(request)) ?? this.#defaultAnswer(request);
    answers.set(request.id, answer);
    const person = runtime.as(isForUser(request) ? this.#user : this.#approver);
    await person.respond(runId, request.id, answer);
    this.#confirmedAnswers.add(request.id);
    try {
      await person.respond(runId, request.id, answer);
    } catch (error) {
      if (hasCode(error, "request_closed")) return;
      throw error;
    }
    throw new InvariantViolation("approval", "a second click on one request was accepted.");
  }

  #defaultAnswer(request: Request): Answer {
    if (request.kind === "approval") return { approve: true };
    if (request.kind === "outcome") {
      const executions = this.#recorder.executions.filter((each) => each.idempotencyKey === request.idempotencyKey);
      const returned = executions.findLast(({ end }) => end === "returned");
      if (returned) return { happened: true, result: toJson(returned.value) };
      if (executions.every(({ end }) => end === "refused")) return { happened: false };
    }
    const problem = request.kind === "question" ? "asks a question" : "threw or hung, so its outcome is yours to tell";
    throw new TSManusError("invalid_config", `${request.tool} ${problem}. Give crashTest an answer(request) for it.`);
  }
}
