/** From the top down. A folder imports only from the levels below its own. The entry files in `src/` stand above all. */
const LEVELS = [
  ["cli"],
  ["server", "worker", "testing", "client"],
  ["manus", "knowledge"],
  ["host", "team", "workflow", "toolkit", "memory", "telemetry"],
  ["agent", "runtime"],
  ["tools", "context", "models", "stores"],
  ["packaging"],
  ["core"],
];

const layers = LEVELS.flatMap((level, depth) =>
  level.map((folder) => ({
    name: `${folder}-imports-only-downwards`,
    severity: "error",
    from: { path: `^src/${folder}/` },
    to: { path: "^src/", pathNot: `^src/(${[folder, ...LEVELS.slice(depth + 1).flat()].join("|")})/` },
  })),
);

module.exports = {
  forbidden: [
    ...layers,
    {
      name: "every-folder-has-a-level",
      severity: "error",
      from: {},
      to: { path: "^src/[^/]+/", pathNot: `^src/(${LEVELS.flat().join("|")})/` },
    },
    {
      name: "core-does-no-io",
      severity: "error",
      from: { path: "^src/core/" },
      to: { pathNot: "^(src/core/|(node:)?(crypto|util)$|.*node_modules/(@standard-schema|zod)/)" },
    },
    {
      name: "no-cycles-at-run-time",
      severity: "error",
      from: {},
      to: { circular: true, viaOnly: { dependencyTypesNot: ["type-only"] } },
    },
    {
      name: "no-cycles-of-types-either",
      severity: "error",
      from: { path: "^src/(agent|runtime)/" },
      to: { circular: true },
    },
    { name: "every-import-resolves", severity: "error", from: {}, to: { couldNotResolve: true } },
  ],
  options: {
    doNotFollow: { path: "node_modules" },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: "tsconfig.json" },
    enhancedResolveOptions: { exportsFields: ["exports"], conditionNames: ["import", "node", "default", "types"] },
  },
};
