import { keptCell } from "./cell.js";

export const language = keptCell("localStorage", "language", navigator.language.startsWith("zh") ? "zh" : "en");
export const theme = keptCell("localStorage", "theme", "system");
