import { mkdirSync } from "node:fs";
import { ark, openaiCompatible } from "tsmanus/models";
import { Shop } from "./shop.js";
import { supportDesk } from "./support.js";

const { LLM_API_URL, LLM_API_KEY, LLM_MODEL = "" } = process.env;
const model = LLM_API_URL
  ? openaiCompatible({ baseURL: LLM_API_URL, apiKey: LLM_API_KEY, model: LLM_MODEL })
  : ark("doubao-seed-2-1-pro-260628");

mkdirSync(".tsmanus", { recursive: true, mode: 0o700 });

export default supportDesk(new Shop(".tsmanus/shop.db"), model);
