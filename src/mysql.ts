export type { MysqlOptions, MysqlPool } from "./stores/mysql/database.js";
export { mysqlStore } from "./stores/mysql/store.js";
