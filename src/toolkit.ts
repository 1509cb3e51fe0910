export { tool, toolsOf } from "./toolkit/loading/decorator.js";
export { loadExtensions } from "./toolkit/loading/extensions.js";
export { loadTools } from "./toolkit/loading/folder.js";
export { type SqlToolOptions, sqlTool } from "./toolkit/sql/tool.js";
export { type WebFetchOptions, webFetchTool } from "./toolkit/web/fetch-tool.js";
export { type WebSearchOptions, webSearchTool } from "./toolkit/web/search-tool.js";
