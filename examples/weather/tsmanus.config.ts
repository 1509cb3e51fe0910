import { defineAgent } from "tsmanus";
import { ark, openaiCompatible } from "tsmanus/models";
import { toolsOf } from "tsmanus/toolkit";
import { OpenMeteo } from "./open-meteo.js";

const { LLM_API_URL, LLM_API_KEY, LLM_MODEL = "", OPEN_METEO_URL } = process.env;

const weather = defineAgent({
  name: "weather",
  instructions:
    "Answer questions about the weather, in the user's language. Find the place, then get its forecast. " +
    "If several places fit, say which one you took. Give only figures that a tool returned.",
  model: LLM_API_URL
    ? openaiCompatible({ baseURL: LLM_API_URL, apiKey: LLM_API_KEY, model: LLM_MODEL })
    : ark("doubao-seed-2-1-pro-260628"),
  tools: toolsOf(new OpenMeteo(OPEN_METEO_URL)),
});

export default { agents: [weather] };
