import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { installerEnvironment } from "../../src/toolkit/packages/installer.js";
import { SharedWork } from "../../src/toolkit/packages/shared-work.js";
import { pinsFor, STARTER_SET } from "../../src/toolkit/packages/starter-set.js";
import { missingModule, wantedBy } from "../../src/toolkit/packages/wanted.js";
import { openWorkspace } from "../../src/toolkit/workspace/workspace.js";
import { scratchDir } from "../support/environment.js";
import { put } from "../toolkit/support.js";

test.each([
  ["import os, pandas as pd, numpy", ["pandas", "numpy"]],
  ["from sklearn.linear_model import Ridge", ["sklearn"]],
  ["df = pd.read_excel('a.xlsx'); df.plot.bar()", ["openpyxl", "matplotlib"]],
  ["python3 -c 'import scipy.stats'", ["scipy"]],
  ["sh go.sh", ["numpy"]],
  ["import csv  # no pandas here\nprint('pandas')", []],
])("%s wants %j", async (code, modules) => {
  const root = scratchDir();
  put(join(root, "go.sh"), "sh go.sh\r\npython -m lib.job\r\n");
  put(join(root, "lib/job.py"), "\ufeffimport numpy\r\n");
  expect(await wantedBy(code, await openWorkspace(root))).toEqual(new Set(modules));
});

test("any text around an import still wants it", async () => {
  const workspace = await openWorkspace(scratchDir());
  const word = fc.oneof(fc.string({ unit: "binary" }), fc.constantFrom("import", "cd", "..", "/", "a.py", "\0", ","));
  const text = fc.array(word).map((words) => words.join(" "));
  const holds = async (before, after) =>
    (await wantedBy(`${before}\nimport pandas\n${after}`, workspace)).has("pandas");
  await fc.assert(fc.asyncProperty(text, text, holds), { seed: 1, numRuns: 200 });
});

test("a missing module is read from the words of Python and of pandas", () => {
  expect(missingModule("ModuleNotFoundError: No module named 'docx'")).toBe("docx");
  expect(missingModule("ImportError: Missing optional dependency 'xlrd'. Install xlrd")).toBe("xlrd");
  expect(missingModule("ModuleNotFoundError: No module named 'sklearn.cross_validation'")).toBeUndefined();
});

test("every supported Python has a pin for the whole set", () => {
  for (let minor = 6; minor <= 14; minor++) {
    for (const { name } of STARTER_SET) expect(pinsFor(`3.${minor}.0`).get(name)).toMatch(/^\d+\.\d+/);
  }
});

test("an installer gets the index settings and no model's key", ({ onTestFinished }) => {
  const added = {
    PIP_INDEX_URL: "a",
    https_proxy: "b",
    SSL_CERT_FILE: "c",
    ARK_API_KEY: "secret",
    TSMANUS_STORE: "secret",
  };
  const original = process.env;
  process.env = added;
  onTestFinished(() => {
    process.env = original;
  });
  const { ARK_API_KEY, TSMANUS_STORE, ...settings } = added;
  expect(installerEnvironment(/^PIP_/, "draft")).toEqual({ ...settings, TMPDIR: "draft", TEMP: "draft" });
});

test("shared work goes on while anyone waits, and a failure stands", async () => {
  const attempts: any[] = [];
  const work = new SharedWork((signal) => new Promise((_, reject) => attempts.push({ signal, reject })));
  const [first, second] = [new AbortController(), new AbortController()];
  const waits = [work.wait(first.signal), work.wait(second.signal)];
  first.abort();
  await expect(waits[0]).rejects.toThrow();
  expect(attempts[0].signal.aborted).toBe(false);
  second.abort();
  await expect(waits[1]).rejects.toThrow();
  expect(attempts[0].signal.aborted).toBe(true);

  const again = work.wait(new AbortController().signal);
  attempts[1].reject(new Error("no index"));
  await expect(again).rejects.toThrow("no index");
  await expect(work.wait(new AbortController().signal)).rejects.toThrow("no index");
  expect(attempts).toHaveLength(2);
});
