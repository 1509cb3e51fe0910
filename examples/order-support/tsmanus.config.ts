import { mkdirSync } from "node:fs";
import { ark, openaiCompatible } from "tsmanus/models";
import { feishu } from "../notices/feishu.js";
import { slack } from "../notices/slack.js";
import { forManager } from "./manager.js";
import { Shop } from "./shop.js";
import { supportDesk } from "./support.js";

const { LLM_API_URL, LLM_API_KEY, LLM_MODEL = "" } = process.env;
const model = LLM_API_URL
  ? openaiCompatible({ baseURL: LLM_API_URL, apiKey: LLM_API_KEY, model: LLM_MODEL })
  : ark("doubao-seed-2-1-pro-260628");

const { FEISHU_URL, FEISHU_SECRET = "", SLACK_URL, TSMANUS_CONSOLE_URL = "http://127.0.0.1:18080/" } = process.env;
const consoleUrl = TSMANUS_CONSOLE_URL.replace(/\/?$/, "/");
const chat = FEISHU_URL
  ? feishu({ url: FEISHU_URL, secret: FEISHU_SECRET, consoleUrl })
  : SLACK_URL && slack({ url: SLACK_URL, consoleUrl });

mkdirSync(".tsmanus", { recursive: true, mode: 0o700 });

export const shop = new Shop(".tsmanus/shop.db");

export default { ...supportDesk(shop, model), notify: chat ? forManager(chat) : undefined };
