import type { Agent, ProgramSource } from "../core/agent.js";
import { TSManusError } from "../core/errors.js";
import { stringifyAnything } from "../core/json.js";
import { type Input, textOf, type UserMessage } from "../core/messages.js";
import type { Advance, Program, ProgramHost, RunContext } from "../core/program.js";
import { isUnfinished } from "../core/state.js";
import type { InputSchema } from "../core/tool.js";
import { parseArguments } from "../tools/input/arguments.js";
import { type CompiledSchema, compileSchema } from "../tools/input/schema.js";
import type { Flow, WorkflowOptions } from "./api.js";
import { WorkflowExecution } from "./execution.js";

const MAX_PROBLEMS = 10;

export interface WorkflowSource extends ProgramSource {
  /** The workflow's function, given a run's stored input. */
  run(input: string, flow: Flow): Promise<unknown>;
}

export function workflowProgram(options: WorkflowOptions<InputSchema>): WorkflowSource {
  const { name, input, agents = [] } = options;
  const schema = input && compileSchema({ name, input }, `The input of workflow "${name}"`);
  const inputIn = async (text: string): Promise<unknown> => (schema ? validInput(name, schema, text) : text);
  const runWith = async (text: string, flow: Flow): Promise<unknown> =>
    options.run((await inputIn(text)) as never, flow);

  function open(context: RunContext, host: ProgramHost): Advance {
    const { state, run } = context;
    const text = textOf((state.messages[run.inputAt] as UserMessage).content);
    // The runtime knows the listed ones already, perhaps in a form that the command has changed.
    const include = (agent: Agent): void => (agents.includes(agent) ? undefined : host.include(agent));
    const execution = new WorkflowExecution(context, { ...host, include }, (flow) => runWith(text, flow));
    return () => execution.advance();
  }

  return {
    kind: "workflow",
    members: agents,
    input,
    run: runWith,
    create: ({ definition }, host): Program => ({
      definition,
      holdsChildren: true,
      open: (context) => open(context, host),
      describe: () => ({
        name,
        description: definition.description,
        model: "none",
        ...(definition.roles && { roles: [...definition.roles] }),
        tools: [],
        ...(schema && { input: schema.parameters }),
      }),

      async readInput(given: unknown): Promise<Input> {
        if (!schema || Array.isArray(given)) {
          if (typeof given === "string") return given;
          throw new TSManusError(
            "invalid_input",
            `The workflow "${name}" takes ${schema ? "an object" : "text"} as its input.`,
          );
        }
        const text = typeof given === "string" ? given : stringifyAnything(given);
        await inputIn(text);
        return text;
      },

      checkInput(_, { run }): void {
        if (run && isUnfinished(run.status))
          throw new TSManusError(
            "invalid_input",
            "A workflow reads no messages. Answer its request, or send it a signal.",
          );
      },
    }),
  };
}

async function validInput(name: string, schema: CompiledSchema, text: string): Promise<unknown> {
  const parsed = parseArguments(text);
  const result =
    parsed.problem === undefined
      ? await schema.validate(parsed.value, true)
      : { problems: ["It must be a JSON object."] };
  if (!result.problems) return result.value;
  throw new TSManusError(
    "invalid_input",
    `The input does not fit the workflow "${name}": ${result.problems.slice(0, MAX_PROBLEMS).join("; ")}`,
  );
}
