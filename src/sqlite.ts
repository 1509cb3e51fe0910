export { sqliteStore } from "./stores/sqlite/store.js";
