import type { RunInfo } from "../core/identity.js";
import { canonicalJson, type JsonObject, toJson } from "../core/json.js";
import { readVerdict } from "../core/policy.js";
import type { Request } from "../core/requests.js";
import type { CallSettings } from "./host.js";
import { effectOf } from "./plan.js";

/**
 * Why an approver's input would not run, so that they hear of it while the request is still open. This only
 * forecasts: the call itself is validated and put to the policy when it is about to start.
 */
export async function problemWithEdit(
  { toolbox, policy }: CallSettings,
  run: RunInfo,
  request: Request,
  edited: JsonObject,
): Promise<string | undefined> {
  const known = toolbox.get(request.tool);
  if (!known) return undefined;
  const { tool, schema } = known;
  const [before, after] = [await schema.validate(request.input), await schema.validate(edited)];
  // A schema that transforms may not take its own output, or may change it again.
  if (before.problems || canonicalJson(toJson(before.value)) !== canonicalJson(request.input)) return undefined;
  if (after.problems) return after.problems.join("; ");
  const { value: input } = after;
  if (canonicalJson(toJson(input)) !== canonicalJson(edited))
    return `${tool.name} would read it as ${JSON.stringify(toJson(input))}. Send that, if it is what you mean`;
  const verdict = await policy.check?.({ ...run, tool: tool.name, effect: effectOf(tool, input), input });
  const { decision, reason } = readVerdict(verdict);
  return decision === "deny" ? `the policy denies it${reason ? `: ${reason.replace(/\.$/, "")}` : ""}` : undefined;
}
