import { agentTool, createRuntime, defineAgent } from "tsmanus";
import { scriptedModel } from "tsmanus/testing";
import { call, tool } from "../support/runtime.js";
import { planOf, scriptedTeam } from "../team/support.js";

/** The agents whose runs the fixture holds. Their replies follow from the history, and `paid` gets each payment. */
export function pastRuntime(store, paid: string[], { onPay = () => {}, ...options }: any = {}) {
  const pay = tool("pay", async (_, { agent }) => (await onPay(agent)) ?? `receipt ${paid.push(agent)}`, {
    effect: "external",
    approval: ({ isLarge }) => !!isLarge,
  });
  const paying = (name, input) =>
    defineAgent({
      name,
      tools: [pay],
      model: scriptedModel(({ messages }) => messages[2]?.content ?? call("pay", input)),
    });
  const read = tool(
    "read",
    ({ page }, { state }) => state.set("page", page) ?? `Page ${page} has the id DOC-${page}00.`,
  );
  const reading = ({ messages, tools }) => {
    const { role, content } = messages.at(-1);
    if (tools.length === 0) return "Some pages were read.";
    if (content === "Which came first?") return /DOC-\d+/.exec(JSON.stringify(messages))?.[0] ?? "None.";
    const page = role === "tool" ? Number(/Page (\d+)/.exec(content)![1]) + 1 : 1;
    return page > 6 ? "All read." : call("read", { page });
  };
  const reader = defineAgent({
    name: "reader",
    model: scriptedModel(reading),
    tools: [read],
    compaction: { maxTurns: 3 },
  });
  const worker = ({ result, task }) => result ?? (task === "a" ? "a done" : call("cashier", { task: "Pay." }));
  const tools = [agentTool(paying("cashier", { isLarge: true }))];
  const { team } = scriptedTeam({ planner: planOf({ a: [], b: ["a"] }), tools, worker });
  const policy = { approvalTtlMs: 100 * 365 * 86_400_000 };
  return createRuntime({ agents: [reader, paying("clerk", {}), team], store, policy, ...options });
}
