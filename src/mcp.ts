export { connectBrowser } from "./toolkit/mcp/browser/connect.js";
export type { BrowserOptions } from "./toolkit/mcp/browser/launch.js";
export { connectMcp, type McpTools } from "./toolkit/mcp/connect.js";
export type { McpCommandOptions, McpOptions, McpToolSettings, McpUrlOptions } from "./toolkit/mcp/options.js";
export { type McpOptionsOf, type McpTenantLimits, type McpTenants, mcpPerTenant } from "./toolkit/mcp/per-tenant.js";
