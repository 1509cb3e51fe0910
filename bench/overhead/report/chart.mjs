import { WORKLOADS } from "../workloads.mjs";
import { figure, nameOf } from "./format.mjs";

const PANELS = [
  ["w1", "w4-burst"],
  ["w2", "w3"],
];
const PANEL_WIDTH = 450;
const LABEL_WIDTH = 165;
const LONGEST_BAR = 215;
const ROW_HEIGHT = 22;
const HEADING_HEIGHT = 62;
const STYLE = "text{font:12px system-ui,sans-serif;fill:#1f2328}.strong{font-weight:600}.note{fill:#59636e}";

const shownOf = (results) =>
  results.contenders
    .filter((contender) => contender === "tsmanus" || !/^(floor|tsmanus)-/.test(contender))
    .sort((a, b) => results.median(a) - results.median(b));

function panel(workload, results, x, y) {
  const { title, measures } = WORKLOADS[workload];
  const shown = shownOf(results);
  const scale = LONGEST_BAR / results.median(shown.at(-1));
  const bars = shown.map((contender, row) => {
    const isOurs = contender === "tsmanus";
    const top = HEADING_HEIGHT + row * ROW_HEIGHT;
    const width = Math.ceil(results.median(contender) * scale);
    const text = `<text y="${top + 12}"${isOurs ? ' class="strong"' : ""}`;
    return [
      `${text} x="${LABEL_WIDTH - 8}" text-anchor="end">${nameOf(contender)}</text>`,
      `<rect x="${LABEL_WIDTH}" y="${top}" width="${width}" height="16" fill="${isOurs ? "#0969da" : "#afb8c1"}"/>`,
      `${text} x="${LABEL_WIDTH + width + 6}">${figure(results.median(contender))}</text>`,
    ].join("");
  });
  return [
    `<g transform="translate(${x} ${y})">`,
    `<text x="16" y="30" class="strong">${title}</text>`,
    `<text x="16" y="47" class="note">${measures[0]}; less is better</text>`,
    ...bars,
    "</g>",
  ].join("\n");
}

export function chart(all) {
  const panels = [];
  let y = 0;
  for (const row of PANELS) {
    panels.push(...row.map((workload, column) => panel(workload, all[workload], column * PANEL_WIDTH, y)));
    y += HEADING_HEIGHT + ROW_HEIGHT * Math.max(...row.map((workload) => shownOf(all[workload]).length));
  }
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${2 * PANEL_WIDTH}" height="${y + 12}" viewBox="0 0 ${2 * PANEL_WIDTH} ${y + 12}">`,
    "<title>The CPU time of TSManus and its peers on four workloads</title>",
    `<style>${STYLE}</style>`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    ...panels,
    "</svg>\n",
  ].join("\n");
}
