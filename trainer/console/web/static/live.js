// The live view: the stations beside the feed.

import { get, poll, query } from "./api.js";
import { badge, el, redraw, redrawEach, table } from "./dom.js";
import { apiFilter, filterBar } from "./filters.js";
import { preview, reviewBadge, title } from "./picture.js";
import { stationList } from "./stations.js";
import { count, metres, number, sentence, size, source, when } from "./words.js";

const PAGE = 48;
const KINDS = [
  ["defect", "Defects"],
  ["sample", "Near misses"],
  ["gap", "Not inspected"],
];

function drawDefect(event, params) {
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
  const [losses, feed, more] = [
    el("div"),
    el("div", { class: gaps ? "feed gaps" : "feed" }),
    el("footer", { class: "more" }),
  ];
  const csv = el("a", { class: "button" }, "CSV");
  const pause = el("input", { type: "checkbox" });
  const page = (text, after) => el("a", { class: "button", href: `#live?${query({ ...params, after })}` }, text);
  poll(signal, async () => {
    if (pause.checked) return;
    csv.href = `api/events.csv?${query({ ...apiFilter(params), bom: true })}`;
    const events = await get("events", { ...apiFilter(params), after: params.after, limit: PAGE });
    redrawEach(feed, events, (event) => (gaps ? drawGap(event) : drawDefect(event, params)));
    redraw(more, [events.length, events.at(-1)?.row], () => [
      !events.length && el("p", { class: "empty" }, "Nothing has been recorded that fits these filters."),
      params.after && page("Newest", null),
      events.length === PAGE && page("Older", events.at(-1).row),
    ]);
    if (gaps)
      redraw(
        losses,
        (await get("losses")).filter((loss) => [undefined, loss.station].includes(params.station)),
        drawLosses,
      );
  });
  const bar = filterBar("live", { ...params, after: null }, KINDS, onLine);
  bar.append(el("div", { class: "tools" }, el("label", {}, pause, "Pause"), csv));
  return el("div", { class: "live" }, stationList(onLine), el("section", {}, bar, losses, feed, more));
}
