import type { ToolContext } from "tsmanus";
import { tool } from "tsmanus/toolkit";
import { z } from "zod";

const placeName = z.object({
  name: z.string().min(2).describe("The place's name alone, such as Hangzhou or 杭州."),
  language: z.string().length(2).default("en").describe("Of the name, such as en or zh."),
});

const position = z.object({
  latitude: z.number().min(-90).max(90),
  longitude: z.number().min(-180).max(180),
  days: z.int().min(1).max(16).default(3),
});

// Where nothing matches, `results` is missing.
const places = z.object({
  results: z
    .array(
      z.object({
        name: z.string(),
        admin1: z.string().optional(),
        country: z.string().optional(),
        latitude: z.number(),
        longitude: z.number(),
      }),
    )
    .default([]),
});

// A reading that the weather model lacks is null.
const reading = z.number().nullable();
const forecast = z.object({
  timezone: z.string(),
  current: z.object({ time: z.string(), temperature_2m: reading, weather_code: reading }),
  daily: z.object({
    time: z.array(z.string()),
    weather_code: z.array(reading),
    temperature_2m_min: z.array(reading),
    temperature_2m_max: z.array(reading),
    precipitation_probability_max: z.array(reading),
  }),
});

/** The WMO codes of each kind of weather. */
const SKIES: Record<string, number[]> = {
  clear: [0, 1],
  "partly cloudy": [2],
  overcast: [3],
  fog: [45, 48],
  drizzle: [51, 53, 55],
  "freezing rain": [56, 57, 66, 67],
  rain: [61, 63, 65],
  snow: [71, 73, 75, 77, 85, 86],
  showers: [80, 81, 82],
  thunderstorm: [95, 96, 99],
};

function skyOf(code: number | null | undefined): string {
  return Object.keys(SKIES).find((sky) => SKIES[sky]?.includes(code ?? -1)) ?? "unknown";
}

/** A client such as a service already has. `@tool` offers two of its methods to an agent. */
export class OpenMeteo {
  readonly #geocodingUrl: string;
  readonly #forecastUrl: string;

  /** `url` names one server for both APIs, in place of the public ones. */
  constructor(url?: string) {
    this.#geocodingUrl = `${url ?? "https://geocoding-api.open-meteo.com"}/v1/search`;
    this.#forecastUrl = `${url ?? "https://api.open-meteo.com"}/v1/forecast`;
  }

  @tool({
    name: "find_place",
    description: "Find the places of a name.",
    input: placeName,
    effect: "read",
    cache: true,
  })
  async findPlace(input: z.output<typeof placeName>, ctx: ToolContext): Promise<object[]> {
    const { results } = places.parse(await get(this.#geocodingUrl, { ...input, count: 5 }, ctx));
    return results.length > 0 ? results : ctx.refuse(`No place is named ${input.name}. Try another spelling.`);
  }

  @tool({ description: "The weather now and in the next days, in local time.", input: position, effect: "read" })
  async forecast({ days, ...where }: z.output<typeof position>, ctx: ToolContext): Promise<object> {
    const query = {
      ...where,
      forecast_days: days,
      timezone: "auto",
      current: "temperature_2m,weather_code",
      daily: "weather_code,temperature_2m_min,temperature_2m_max,precipitation_probability_max",
    };
    const { timezone, current, daily } = forecast.parse(await get(this.#forecastUrl, query, ctx));
    return {
      timezone,
      now: { time: current.time, celsius: current.temperature_2m, sky: skyOf(current.weather_code) },
      // The API gives a list for each variable. A model reads a record for each day more safely.
      days: daily.time.map((date, day) => ({
        date,
        sky: skyOf(daily.weather_code[day]),
        minCelsius: daily.temperature_2m_min[day],
        maxCelsius: daily.temperature_2m_max[day],
        precipitationPercent: daily.precipitation_probability_max[day],
      })),
    };
  }
}

/** A bad request is a refusal, which the model can mend. Any other failure is thrown, and so tried again. */
async function get(address: string, query: Record<string, string | number>, ctx: ToolContext): Promise<unknown> {
  const url = new URL(address);
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, String(value));
  const response = await fetch(url, { signal: ctx.signal });
  if (response.status === 400) ctx.refuse(z.object({ reason: z.string() }).parse(await response.json()).reason);
  if (!response.ok) throw new Error(`Open-Meteo answered with status ${response.status}.`);
  return response.json();
}
