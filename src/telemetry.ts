export type { Logger } from "./telemetry/logger.js";
export { type StructuredLogsOptions, structuredLogs } from "./telemetry/logs.js";
export { openTelemetry } from "./telemetry/open-telemetry.js";
