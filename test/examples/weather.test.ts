import { join } from "node:path";
import { expect, test } from "vitest";
import { call, inTurn, lastMessage, project } from "../cli/support.js";
import { projectRoot } from "../support/environment.js";
import { site } from "../support/site.js";

const HANGZHOU = { name: "杭州", admin1: "浙江", country: "中国", latitude: 30.29, longitude: 120.16 };
const DAILY = {
  weather_code: [61, null],
  temperature_2m_min: [4.5, 2],
  temperature_2m_max: [9, 11.5],
  precipitation_probability_max: [80, null],
};

function openMeteo({ url: { pathname, searchParams: query } }, response) {
  if (pathname === "/v1/search") {
    const isKnown = query.get("name") === "杭州" && query.get("language") === "zh";
    return { ...(isKnown && { results: [{ id: 1, ...HANGZHOU, timezone: "Asia/Shanghai" }] }), generationtime_ms: 0.5 };
  }
  if (query.get("latitude") !== "30.29") return response.writeHead(400).end('{"error":true,"reason":"No data here"}');
  const asked = query.get("daily").split(",");
  return {
    timezone: query.get("timezone") === "auto" ? "Asia/Shanghai" : "GMT",
    current: { time: "2027-01-05T09:00", interval: 900, temperature_2m: 6.1, weather_code: 3 },
    daily: { time: ["2027-01-05", "2027-01-06"], ...Object.fromEntries(asked.map((name) => [name, DAILY[name]])) },
  };
}

test("the weather agent finds a place and its forecast, through decorators in a TypeScript config", async () => {
  const api = await site(openMeteo);
  const p = await project(
    inTurn(
      call("find_place", { name: "Nowhere" }),
      call("find_place", { name: "杭州", language: "zh" }),
      call("forecast", { latitude: 0, longitude: 0 }),
      call("forecast", { latitude: 30.29, longitude: 120.16, days: 2 }),
      lastMessage,
    ),
  );
  const config = join(projectRoot, "examples/weather/tsmanus.config.ts");
  const { text } = await p.json(["run", "杭州要带伞吗？", "--config", config], { env: { OPEN_METEO_URL: api.url } });
  expect(p.server.requests.slice(1, 4).map(lastMessage)).toEqual([
    expect.stringContaining("No place is named Nowhere"),
    JSON.stringify([HANGZHOU]),
    expect.stringContaining("No data here"),
  ]);
  expect(JSON.parse(text)).toEqual({
    timezone: "Asia/Shanghai",
    now: { time: "2027-01-05T09:00", celsius: 6.1, sky: "overcast" },
    days: [
      { date: "2027-01-05", sky: "rain", minCelsius: 4.5, maxCelsius: 9, precipitationPercent: 80 },
      { date: "2027-01-06", sky: "unknown", minCelsius: 2, maxCelsius: 11.5, precipitationPercent: null },
    ],
  });
});
