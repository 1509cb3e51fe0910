export { type Logger, type StructuredLogsOptions, structuredLogs } from "./telemetry/logs.js";
export { openTelemetry } from "./telemetry/open-telemetry.js";
