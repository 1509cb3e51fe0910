// LangGraph's SQLite checkpointer with its default durability ("async").
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { create as createAgent } from "./langchain.mjs";

export function create(options) {
  const saver = SqliteSaver.fromConnString(options.file);
  return { ...createAgent(options, saver), close: () => saver.db.close() };
}
