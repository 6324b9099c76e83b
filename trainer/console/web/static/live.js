// The live view: the stations beside the feed.

import { stationAlarms } from "./alarms.js";
import { download, get, poll, query } from "./api.js";
import { badge, el, explained, problemLine, redraw, redrawEach, table } from "./dom.js";
import { checkAny, filterBar } from "./filters.js";
import { preview, reviewBadge, title } from "./picture.js";
import { stationList } from "./stations.js";
import { ZONE, count, metres, number, sentence, size, source, when } from "./words.js";

const PAGE = 48;
const KINDS = [
  ["defect", "Defects"],
  ["sample", "Near misses"],
  ["gap", "Not inspected"],
];

function drawDefect({ event, params }) {
  const place = event.along_mm == null ? `frame ${event.message.frame}` : metres(event.along_mm);
  const href = `#review?${query({ ...params, after: null, review: params.review ?? "any", row: event.row })}`;
  return el(
    "a",
    { class: `card event ${event.review ?? ""}`, href },
    preview(event),
    reviewBadge(event),
    el(
      "div",
      { class: "row" },
      el("strong", {}, title(event)),
      el("small", { title: "Score" }, number(event.message.score, 1)),
    ),
    el("div", { class: "row" }, el("small", {}, source(event)), el("small", {}, when(event.time_ms))),
    el("div", { class: "row" }, el("small", {}, event.length_mm != null && size(event)), el("small", {}, place)),
  );
}

function drawGap({ message: gap }) {
  const seconds = (new Date(gap.until) - new Date(gap.time)) / 1000;
  const facts = [
    `${when(gap.time)}, for ${number(seconds, 1)} s`,
    gap.frames > 0 && count(gap.frames, "frame"),
    gap.roll && `roll ${gap.roll}`,
    gap.from_mm != null && gap.to_mm != null && `${metres(gap.from_mm)} to ${metres(gap.to_mm)}`,
  ];
  return el(
    "article",
    { class: "card gap" },
    el("div", { class: "row" }, el("strong", {}, source(gap)), badge("bad", sentence(gap.reason))),
    el("p", {}, gap.detail),
    el("small", {}, facts.filter(Boolean).join(" · ")),
  );
}

/** A station reports a gap only once it can. Until then, its alarm stands in for it. */
function outagesOf(line, params) {
  const stations = line.stations.filter(({ name }) => !params.station || name === params.station);
  const since = (station) => (station.status === "online" ? null : station.heard_ms);
  return stations.flatMap((station) => stationAlarms(station).map((alarm) => ({ ...alarm, since: since(station) })));
}

function drawOutage({ title, text, since }) {
  return el(
    "article",
    { class: "card gap" },
    el("div", { class: "row" }, el("strong", {}, title), badge("bad", "Now")),
    el("p", {}, text),
    since && el("small", {}, `Last heard at ${when(since)}`),
  );
}

function drawLosses(losses) {
  const cells = (loss) => [
    when(loss.time_ms),
    loss.topic,
    number(loss.last - loss.first + 1),
    `${loss.first} to ${loss.last}`,
  ];
  return (
    losses.length > 0 &&
    el(
      "div",
      { class: "card" },
      el("h3", {}, "Events that never arrived"),
      table(["Noticed", "Topic", "Events", "Numbers"], losses.map(cells)),
    )
  );
}

export function liveView({ params, signal, onLine }) {
  const gaps = params.kind === "gap";
  const [outages, losses, feed, more] = [
    el("div", { class: "feed gaps" }),
    el("div"),
    el("div", { class: gaps ? "feed gaps" : "feed" }),
    el("footer", { class: "more" }),
  ];
  const pause = el("input", { type: "checkbox" });
  const page = (text, after) => el("a", { class: "button", href: `#live?${query({ ...params, after })}` }, text);
  const bar = filterBar("live", params, KINDS, onLine, () => (problem.replaceChildren(), refresh()));

  function draw(events, refused) {
    redrawEach(feed, gaps ? events : events.map((event) => ({ event, params })), gaps ? drawGap : drawDefect);
    redraw(more, [events.length, events.at(-1)?.row, params, refused], () => [
      !events.length && !refused && el("p", { class: "empty" }, "Nothing has been recorded that fits these filters."),
      params.after && page("Newest", null),
      events.length === PAGE && page("Older", events.at(-1).row),
    ]);
  }

  async function refresh() {
    const events = await bar.load((filter) => get("events", { ...filter, after: params.after, limit: PAGE }));
    if (events !== undefined) draw(events ?? [], !events);
  }

  poll(signal, async () => {
    if (pause.checked) return;
    await refresh();
    const own = (loss) => !params.station || loss.station === params.station;
    if (gaps) redraw(losses, (await get("losses")).filter(own), drawLosses);
  });
  if (gaps) onLine((line) => redrawEach(outages, outagesOf(line, params), drawOutage));

  const problem = problemLine();
  const onclick = explained(problem, async (click) => {
    click.preventDefault();
    await checkAny([bar.filter()], "Nothing fits these filters, so there is nothing to export.");
    download("events.csv", { ...bar.filter(), bom: true, zone: ZONE });
  });
  const csv = el("a", { class: "button", href: "#live", onclick }, "CSV");
  bar.problem.before(el("div", { class: "tools" }, el("label", {}, pause, "Pause"), csv), problem);
  const section = el("section", {}, bar.element, outages, losses, feed, more);
  return el("div", { class: "live" }, stationList(onLine), section);
}
