import type { Model, ModelReply, ModelRequest, ToolSpec } from "../../core/model.js";
import { refusesSchema } from "../http/provider-errors.js";
import { inForm, SCHEMA_FORMS, type SchemaForm } from "./forms.js";

/** A provider names one tool at a time. After this many refusals, all tools are simplified together. */
const MAX_SINGLE_REFUSALS = 4;
const LAST_LEVEL = SCHEMA_FORMS.length - 1;

/**
 * Offers each tool in the form that the provider is known to take. If it refuses a schema all the same, the request
 * is sent again with a simpler form, and later requests start from what worked.
 */
export function fittingSchemas(model: Model, form: SchemaForm = "standard"): Model {
  const usualLevel = SCHEMA_FORMS.indexOf(form);
  const learnt = new WeakMap<ToolSpec["parameters"], number>();
  /** Adapters cache by the identity of the list. */
  const offered = new WeakMap<readonly ToolSpec[], readonly ToolSpec[]>();
  const levelOf = ({ parameters }: ToolSpec): number => learnt.get(parameters) ?? usualLevel;
  const atLevel = (tool: ToolSpec, level: number): ToolSpec => inForm(tool, SCHEMA_FORMS[level] as SchemaForm);

  async function simplify(request: ModelRequest, refusal: Error): Promise<ModelReply> {
    let levels = request.tools.map(levelOf);
    for (let count = 1, last = refusal; ; count++) {
      const words = new Set(last.message.split(/[^\w-]+/));
      const named = request.tools.map(({ name }) => count <= MAX_SINGLE_REFUSALS && words.has(name));
      const isNamed = named.some((each, index) => each && levels[index] !== LAST_LEVEL);
      if (levels.every((level) => level === LAST_LEVEL)) throw refusal;
      levels = levels.map((level, index) => (isNamed && !named[index] ? level : Math.min(level + 1, LAST_LEVEL)));
      const tools = request.tools.map((tool, index) => atLevel(tool, levels[index] as number));
      try {
        const reply = await model.generate({ ...request, tools });
        for (const [index, { parameters }] of request.tools.entries()) learnt.set(parameters, levels[index] as number);
        offered.set(request.tools, tools);
        return reply;
      } catch (error) {
        if (!refusesSchema(error)) throw error;
        last = error;
      }
    }
  }

  return {
    ...model,
    async generate(request: ModelRequest): Promise<ModelReply> {
      const tools = offered.get(request.tools) ?? request.tools.map((tool) => atLevel(tool, levelOf(tool)));
      offered.set(request.tools, tools);
      try {
        return await model.generate({ ...request, tools });
      } catch (error) {
        if (!refusesSchema(error)) throw error;
        return simplify(request, error);
      }
    },
  };
}
