import { expect, test } from "vitest";
import { call, collect, setUp, tool } from "../support/runtime.js";
import { planOf, setUpTeam } from "../team/support.js";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const image = { type: "image", mediaType: "image/png", data: PIXEL } as const;
const sized = (bytes, fill = 0) => ({
  ...image,
  data: Buffer.concat([Buffer.from(PIXEL, "base64"), Buffer.alloc(bytes, fill)]).toString("base64"),
});
const question = { type: "text", text: "What is this?" } as const;

test("images in the input and in results reach the model, in later runs too, and redaction leaves them whole", async () => {
  const shot = tool("shot", () => [{ type: "text", text: "The page" }, image]);
  const { runtime, another, model } = setUp([call("shot"), "A pixel", "Still"], [shot], { redact: ["AAAA"] });
  const run = await runtime.start("a", [
    question,
    { ...image, mediaType: "image/jpeg", data: `data:image/png;base64,${PIXEL}` },
  ]);
  expect((await collect(run.events())).find(({ type }) => type === "tool.finished").images).toEqual([image]);
  await another().run("a", "And now?", { sessionId: run.sessionId });
  expect(model.requests[2].messages).toMatchObject([
    { content: [question, image] },
    {},
    { content: "The page\n[Image 1]", images: [image] },
    {},
    {},
  ]);
});

test("a model without vision is told of images, and not sent them", async () => {
  const { runtime, model } = setUp([call("shot"), "I cannot tell"], [tool("shot", () => image)], {
    model: { vision: false },
  });
  await runtime.run("a", [question, image]);
  const sent = JSON.stringify(model.requests[1].messages);
  expect([sent.includes(PIXEL), sent.match(/cannot see/g)?.length]).toEqual([false, 2]);
});

test.each([
  [[{ ...image, data: "bm90IGFuIGltYWdl" }], "not a PNG"],
  [[sized(5 * 1024 * 1024)], "the limit is 5242880"],
  [Array(21).fill(image), "limit is 20"],
])("a bad image is refused as input, and named in a result (%#)", async (parts, cause) => {
  const { runtime, results } = setUp([call("shot"), "Done"], [tool("shot", () => parts)]);
  await expect(runtime.start("a", parts)).rejects.toThrow(cause);
  await runtime.run("a", "Go");
  expect(results()[0]).toContain(cause);
});

test("a long run of differing screenshots is not stuck, and keeps only the recent ones", async () => {
  let taken = 0;
  const script = () => (taken < 30 ? call("shot") : "Done");
  const settings = { agent: { limits: { maxSteps: 40 } }, model: { contextWindow: 16_000 } };
  const { runtime, model } = setUp(script, [tool("shot", () => sized(1, ++taken))], settings);
  expect(await runtime.run("a", "Go")).toMatchObject({ status: "completed" });
  const counts = model.requests.map(({ messages }) => messages.filter((message: any) => message.images).length);
  expect([Math.max(...counts) < 10, counts.at(-1)! > 0]).toEqual([true, true]);
});

test("a team's workers see the goal's images", async () => {
  const { runtime, models } = setUpTeam({ planner: planOf({ a: [] }) });
  await runtime.run("team", [question, image]);
  expect((models.worker.requests[0].messages[0] as any).content[0]).toEqual(image);
});
