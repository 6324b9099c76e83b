// Numbers and times as people read them.

export const MM_PER_INCH = 25.4;
export const MM_PER_YARD = 36 * MM_PER_INCH;

/** Making a format takes far longer than using it. */
const FORMATS = [0, 1, 2].map(
  (digits) => new Intl.NumberFormat(undefined, { minimumFractionDigits: digits, maximumFractionDigits: digits }),
);

export const number = (value, digits = 0) => FORMATS[digits].format(value);

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const percent = (share) => (share > 0 && share < 0.001 ? "under 0.1%" : `${number(100 * share, 1)}%`);

// These have no-break spaces, so that a narrow screen keeps a number with its unit.
export const metres = (mm) => `${number(mm / 1000, 2)}\u00a0m`;

export const yards = (mm) => `${number(mm / MM_PER_YARD, 1)}\u00a0yd`;

export const size = (place) => `${number(place.length_mm)}\u00a0×\u00a0${number(place.width_mm)}\u00a0mm`;

/** The browser's time zone, in which the page gives every time. */
export const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

export const dateTime = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

/** The time of day, with the date unless it is today's. */
export function when(time) {
  const date = new Date(time);
  if (date.toDateString() !== new Date().toDateString()) return dateTime(time);
  return date.toLocaleTimeString(undefined, { hourCycle: "h23" });
}

export const source = (event) => `${event.station} / ${event.camera}`;

export const sentence = (word) => word[0].toUpperCase() + word.slice(1).replaceAll("_", " ");
