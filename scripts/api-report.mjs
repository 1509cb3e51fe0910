// Writes api/tsmanus.api.md from the build. With --check it fails instead if that report is out of date.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, resolve } from "node:path";
import { Extractor, ExtractorConfig } from "@microsoft/api-extractor";

const check = process.argv.includes("--check");
const { exports: entries } = JSON.parse(readFileSync("package.json", "utf8"));
const names = Object.values(entries).flatMap(({ types }) => (types ? basename(types, ".d.ts") : []));

// Each entry point is a namespace of one report, so that the types which they share stand in it once.
const whole = resolve("dist/api-report.d.ts");
writeFileSync(whole, names.map((name) => `import * as ${name} from "./${name}.js";\nexport { ${name} };\n`).join(""));
mkdirSync("api", { recursive: true });

const config = ExtractorConfig.prepare({
  configObjectFullPath: undefined,
  packageJsonFullPath: resolve("package.json"),
  configObject: {
    projectFolder: resolve("."),
    mainEntryPointFilePath: whole,
    newlineKind: "lf",
    compiler: { tsconfigFilePath: resolve("tsconfig.json") },
    apiReport: {
      enabled: true,
      reportFolder: resolve("api"),
      reportTempFolder: resolve("node_modules/.cache/api"),
      // Types that an export mentions are part of the promise too.
      includeForgottenExports: true,
    },
  },
});
const messageCallback = (message) => {
  message.handled = message.logLevel !== "error";
};
const { apiReportChanged, errorCount } = Extractor.invoke(config, { localBuild: !check, messageCallback });
rmSync(whole);
if (errorCount > 0 || (check && apiReportChanged)) {
  console.error("The API differs from its report. If the change breaks nothing, run: npm run api");
  process.exitCode = 1;
}
