import type { JSX } from "preact";

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18";

const PATHS = {
  again: "M20 12a8 8 0 1 1-2.6-5.9L20 8.5M20 4v4.5h-4.5",
  alert: "M12 4 2.5 20h19zM12 10v4.5M12 17.3v.2",
  attach: "m19 11-7.5 7.5a4.6 4.6 0 0 1-6.5-6.5l8-8a3.1 3.1 0 0 1 4.4 4.4l-7.8 7.8a1.5 1.5 0 0 1-2.2-2.2L14.5 7",
  banned: `${RING}M6 6l12 12`,
  chart: "M4 4v16h16M9 16v-5M13.5 16V7M18 16v-3",
  chevron: "m9 6 6 6-6 6",
  clock: `${RING}M12 7.5V12l3 2`,
  close: "M6 6l12 12M18 6 6 18",
  done: `${RING}M8 12.3l2.8 2.8 5.2-5.6`,
  down: "M12 5v14M6 13l6 6 6-6",
  download: "M12 4v11M7 10.5l5 5 5-5M5 20h14",
  edit: "M4 20l1-4.5L16 4.5a2.1 2.1 0 0 1 3.5 3.5L8.5 19zM14 6.5l3.5 3.5",
  failed: `${RING}M9 9l6 6M15 9l-6 6`,
  file: "M6 3h8l5 5v13H6zM14 3v5h5",
  fork: "M12 21v-7L5.5 5M12 14l6.5-9M5 9.5V4.5h5M19 9.5V4.5h-5",
  inbox: "M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5",
  menu: "M4 7h16M4 12h16M4 17h16",
  panel: "M3 5h18v14H3zM14 5v14",
  pause: `${RING}M10 9v6M14 9v6`,
  plus: "M12 5v14M5 12h14",
  ring: RING,
  spinner: "M12 3a9 9 0 1 1-9 9",
  stop: "M7 7h10v10H7z",
  trash: "M4 7h16M9 7V4h6v3M6.5 7l1 13h9l1-13M10 11v5M14 11v5",
  up: "M12 19V5M6 11l6-6 6 6",
} as const;

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): JSX.Element {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
