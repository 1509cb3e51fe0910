import { expect, test } from "vitest";
import { fold } from "../../console/src/run/fold.js";
import { callIn, emptyView, laneOf } from "../../console/src/run/view.js";

test("a child's progress is kept when it comes before its parent has reported the call", () => {
  const view = emptyView("root");
  const message = { text: "", calls: [{ name: "load", arguments: "{}" }] };
  const events: any[] = [
    { type: "tool.progress", callId: "1.1", data: "Reading" },
    { type: "model.replied", cursor: "1", at: 1, step: 1, message, usage: { input: 1, output: 1 } },
    { type: "tool.started", cursor: "2", at: 2, callId: "1.1", input: {} },
  ];
  for (const event of events) fold(view, { runId: "child", ...event });
  expect(callIn(laneOf(view, "child"), "1.1")).toMatchObject({ state: "running", progress: "Reading" });
});
