// The filters that the feed and the review share. They live in the address, so that a view can be bookmarked.

import { get, isRefusal, query, refusal } from "./api.js";
import { el, field, options, problemLine, redraw, show } from "./dom.js";

const HOUR_MS = 3600 * 1000;
const LAST_DATE = "9999-12-31T23:59";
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
function apiFilter({ kind = "defect", station, label, review, roll, period, since, until }) {
  const instant = (text) => (text && period === "between" ? new Date(text).toJSON() : null);
  const judged = kind === "gap" ? {} : { label, review: review === "any" ? null : review };
  const recent = period > 0 ? new Date(Date.now() - period * HOUR_MS).toJSON() : null;
  return { kind, station, roll, ...judged, since: recent ?? instant(since), until: instant(until) };
}

/**
 * The bar, and its line for refusals. A date changes `params` in place and calls `onPeriod`, and does not draw the view
 * anew: so what is on the screen is always what applies, also for a click that comes straight after the last digit.
 */
export function filterBar(view, params, kinds, onLine, onPeriod) {
  const address = (change) => `#${view}?${query({ ...params, row: null, after: null, ...change })}`;
  const onchange = ({ target }) => (location.hash = address({ [target.name]: target.value }));
  const select = (name, pairs) =>
    el("select", { name, onchange, "aria-label": NAMES[name] }, options(pairs, params[name]));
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
  const [tabs, roll, problem] = [el("div", { class: "tabs" }), el("a", { class: "button" }), problemLine()];
  function drawLinks() {
    const tab = ([value, text]) =>
      el("a", { href: address({ kind: value, label: null }), "aria-current": String(value === kind) }, text);
    show(tabs, kinds.map(tab));
    roll.href = address({ roll: null });
  }
  drawLinks();
  if (params.roll) {
    const name = (text) => show(roll, `Roll ${text} ✕`);
    name("");
    get(`rolls/${encodeURIComponent(params.roll)}/heading`).then(
      (heading) => name(heading.name),
      () => name("not found"),
    );
  }

  function onDate({ target }) {
    Object.assign(params, { [target.name]: target.value, row: null, after: null });
    history.replaceState(null, "", address({}));
    drawLinks();
    onPeriod();
  }
  const onkeydown = (press) => press.key === "Enter" && onDate(press);
  const dates = ["since", "until"].map((name) =>
    el("input", { name, type: "datetime-local", max: LAST_DATE, value: params[name], oninput: onDate, onkeydown }),
  );

  /** The API's filter. It throws for a date that is half typed, which would otherwise count as no date. */
  function filter() {
    if (dates.some((date) => date.validity.badInput)) throw refusal("Fill in both the date and its time of day.");
    return apiFilter(params);
  }

  /** What `read` gives for the filter. Null if that was refused, and undefined if the filter has changed meanwhile. */
  async function load(read) {
    const asked = address({});
    let [found, message] = [null, ""];
    try {
      found = await read(filter());
    } catch (error) {
      if (!isRefusal(error)) throw error;
      message = error.message;
    }
    if (asked !== address({})) return undefined;
    redraw(problem, message, () => message);
    return found;
  }

  const element = el(
    "div",
    { class: "filters" },
    tabs,
    station,
    kind !== "gap" && [label, select("review", REVIEWS)],
    select("period", PERIODS),
    params.period === "between" && [field("From", dates[0]), field("To", dates[1])],
    params.roll && roll,
    problem,
  );
  return { element, problem, filter, load };
}

/** Throws unless some event fits, so that a download is refused on the page and not in a file. */
export async function checkAny(filters, advice) {
  const pages = await Promise.all(filters.map((filter) => get("events", { ...filter, limit: 1 })));
  if (!pages.flat().length) throw new Error(advice);
}
