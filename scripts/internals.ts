// What the benchmarks and the tests' child processes need beyond the API. Built as dist/internals.js, and not packed.
export { estimatePrompt, estimateText, estimateTools } from "../src/context/tokens.js";
export { ToolIndex } from "../src/context/tool-search/index.js";
export { analyse, fingerprintOf } from "../src/memory/analysis.js";
export { locateStore } from "../src/stores/locate.js";
export { claim, note, record } from "../src/testing/contracts/store-subject.js";
export { judge } from "../src/testing/eval/checks.js";
export { seedWorkspace } from "../src/testing/eval/seed-workspace.js";
export { readSuite } from "../src/testing/eval/suite.js";
