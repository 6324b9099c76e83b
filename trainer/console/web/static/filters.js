// The filters that the feed and the review share. They live in the address, so that a view can be bookmarked.

import { query } from "./api.js";
import { el, field, options, redraw } from "./dom.js";

const HOUR_MS = 3600 * 1000;
const NAMES = { station: "Station", label: "Class", review: "Review", period: "Period" };
const PERIODS = [
  ["", "Any time"],
  ["1", "Last hour"],
  ["8", "Last 8 hours"],
  ["24", "Last 24 hours"],
  ["168", "Last 7 days"],
  ["between", "Between…"],
];
const REVIEWS = [
  ["any", "Any review"],
  ["open", "Not reviewed"],
  ["confirmed", "Confirmed"],
  ["relabelled", "Relabelled"],
  ["dismissed", "Dismissed"],
];

/** The API's filter for a view's parameters. */
export function apiFilter({ kind = "defect", station, label, review, roll, period, since, until }) {
  const instant = (text) => (text && period === "between" ? new Date(text).toJSON() : null);
  const judged = kind === "gap" ? {} : { label, review: review === "any" ? null : review };
  const recent = period > 0 ? new Date(Date.now() - period * HOUR_MS).toJSON() : null;
  return { kind, station, roll, ...judged, since: recent ?? instant(since), until: instant(until) };
}

export function filterBar(view, params, kinds, onLine) {
  const address = (change) => `#${view}?${query({ ...params, row: null, ...change })}`;
  function onchange({ target }) {
    if (target.value !== (params[target.name] ?? "")) location.hash = address({ [target.name]: target.value });
  }
  const select = (name, pairs) =>
    el("select", { name, onchange, "aria-label": NAMES[name] }, options(pairs, params[name]));
  // A date reports a change at each digit, so it applies when it is left.
  const moment = (name) => el("input", { name, type: "datetime-local", value: params[name], onblur: onchange });
  const [station, label] = [select("station", []), select("label", [])];
  function offer(control, all, names) {
    const chosen = params[control.name];
    const pairs = [...new Set(chosen ? [...names, chosen] : names)].map((name) => [name, name]);
    redraw(control, pairs, () => options([["", all], ...pairs], chosen));
  }
  onLine((line) => {
    offer(station, "All stations", line.known_stations);
    offer(label, "All classes", line.classes);
  });
  const kind = params.kind ?? "defect";
  const tab = ([value, text]) =>
    el("a", { href: address({ kind: value, label: null }), "aria-current": String(value === kind) }, text);
  return el(
    "div",
    { class: "filters" },
    el("div", { class: "tabs" }, kinds.map(tab)),
    station,
    kind !== "gap" && [label, select("review", REVIEWS)],
    select("period", PERIODS),
    params.period === "between" && [field("From", moment("since")), field("To", moment("until"))],
  );
}
