import type { JSX } from "preact";
import { useWords } from "../i18n/words.js";

/** Days such as "2027-01-31", both included. An empty one is no bound. */
export interface Days {
  readonly from: string;
  readonly to: string;
}

export const timeZone: string = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** The day in the browser's zone. */
export function dayOf(date: Date): string {
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}

export function DayRange({ days, onChange }: { days: Days; onChange: (days: Days) => void }): JSX.Element {
  const words = useWords().pages;
  return (
    <>
      {(["from", "to"] as const).map((bound) => (
        <label class="day">
          <span class="meta">{words[bound]}</span>
          <input
            type="date"
            min="2000-01-01"
            max="2099-12-31"
            // A year is out of range until its last digit is typed, and is then left in the box.
            defaultValue={days[bound]}
            onInput={({ currentTarget: { value, validity } }) =>
              validity.valid && onChange({ ...days, [bound]: value })
            }
          />
        </label>
      ))}
    </>
  );
}
