import { createRuntime, defineTeam } from "tsmanus";
import { memoryStore, scriptedModel } from "tsmanus/testing";
import { onTestFinished } from "vitest";
import { call } from "../support/runtime.js";

export const pass = call("submit_review", { pass: true, feedback: "" });
export const reject = (feedback) => call("submit_review", { pass: false, feedback });

/** `{ a: [], b: ["a"] }` is a plan of the tasks "do a" and, after it, "do b". */
export function planOf(graph: Record<string, unknown[]>) {
  const tasks = Object.entries(graph).map(([id, dependsOn]) => ({ id, description: `do ${id}`, dependsOn }));
  return { tasks, finalGoalCheck: "All is done." } as any;
}

export const submit = (graph) => call("submit_plan", planOf(graph));

/** What a scripted member can tell from its request. */
export function seen(request) {
  const brief: string = request.messages[0].content;
  const last = request.messages.at(-1);
  return {
    brief,
    task: /# (?:Your task|The task to review)\ndo (\S+)/.exec(brief)?.[1] as string,
    result: last.role === "tool" ? (last.content as string) : undefined,
    said: last.content as string,
    signal: request.signal,
    request,
  };
}

/** Each role has its own scripted model. Workers answer "<id> done", reviews pass, and the answer is "The answer." */
export function scriptedTeam({ orchestrator = [], worker, critic, coordinator, roles = {}, ...options }: any) {
  const modelOf = (script) => scriptedModel(typeof script === "function" ? (request) => script(seen(request)) : script);
  const models = {
    orchestrator: modelOf(orchestrator),
    worker: modelOf(worker ?? (({ task }) => `${task} done`)),
    critic: modelOf(critic || (() => pass)),
    coordinator: modelOf(coordinator ?? (({ result }) => (result ? "The answer." : pass))),
  };
  const cast = Object.fromEntries(Object.entries(models).map(([name, model]) => [name, { model, ...roles[name] }]));
  const all = { ...roles, ...cast, ...(critic === false && { critic }) };
  return { models, team: defineTeam({ name: "team", model: models.worker, roles: all, ...options }) };
}

export function setUpTeam(settings, options: any = {}) {
  const { team, models } = scriptedTeam(settings);
  const store = options.store ?? memoryStore();
  const another = () => {
    const runtime = createRuntime({ agents: [team], ...options, store });
    onTestFinished(() => runtime.close({ timeoutMs: 0 }));
    return runtime;
  };
  /** The first request of each worker that was given this task. */
  const briefs = (task): string[] =>
    models.worker.requests
      .map(seen)
      .flatMap((each) => (each.task === task && each.request.messages.length === 1 ? each.brief : []));
  return { runtime: another(), another, team, models, store, briefs };
}

export const movesOf = (events, taskId) =>
  events.filter((event) => event.type === "task.moved" && event.taskId === taskId).map(({ to }) => to);
