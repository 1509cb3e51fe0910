// Writes api/*.api.md from the build. With --check it fails instead where a report is out of date.
import { mkdirSync, readFileSync } from "node:fs";
import { basename, resolve } from "node:path";
import { CompilerState, Extractor, ExtractorConfig } from "@microsoft/api-extractor";

const check = process.argv.includes("--check");
const { exports: entries } = JSON.parse(readFileSync("package.json", "utf8"));
const files = Object.values(entries).flatMap(({ types }) => (types ? resolve(types) : []));
mkdirSync("api", { recursive: true });

const configs = files.map((file) =>
  ExtractorConfig.prepare({
    configObjectFullPath: undefined,
    packageJsonFullPath: resolve("package.json"),
    configObject: {
      projectFolder: resolve("."),
      mainEntryPointFilePath: file,
      newlineKind: "lf",
      compiler: { tsconfigFilePath: resolve("tsconfig.json") },
      apiReport: {
        enabled: true,
        reportFileName: basename(file, ".d.ts"),
        reportFolder: resolve("api"),
        reportTempFolder: resolve("node_modules/.cache/api"),
        // Types that an export mentions are part of the promise too.
        includeForgottenExports: true,
      },
    },
  }),
);
const compilerState = CompilerState.create(configs[0], { additionalEntryPoints: files });
for (const config of configs) {
  const messageCallback = (message) => {
    message.handled = message.logLevel !== "error";
  };
  const { apiReportChanged, errorCount } = Extractor.invoke(config, { compilerState, localBuild: !check, messageCallback });
  if (errorCount > 0 || (check && apiReportChanged)) {
    console.error(`The API of ${basename(config.mainEntryPointFilePath)} differs from its report. Run: npm run api`);
    process.exitCode = 1;
  }
}
