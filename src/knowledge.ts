export type { Passage } from "./core/sources.js";
export type { IndexReport } from "./knowledge/indexer.js";
export { type KnowledgeBase, type KnowledgeOptions, knowledgeBase } from "./knowledge/knowledge-base.js";
export type { DocumentOwner, GivenDocument, IndexRequest, SearchRequest } from "./knowledge/requests.js";
