// The review's queue: which events it holds, and which of them is chosen.

import { get } from "./api.js";
import { el, redrawEach } from "./dom.js";
import { preview, reviewBadge, title } from "./picture.js";
import { when } from "./words.js";

const PAGE = 30;
const MOST = 8 * PAGE;

const newestFirst = (a, b) => b.time_ms - a.time_ms || b.row - a.row;

/** `onChange` is called whenever the chosen event, or anything about it, may have changed. `onEmpty` fills it. */
export function reviewQueue(onChange, onEmpty) {
  const list = el("div", { class: "queue" });
  const newer = el("button", { class: "newer", hidden: true, onclick: () => (reset(), onEmpty()) }, "↑ Newer events");
  let [events, chosen, exhausted] = [[], null, false];
  let changes = 0;

  const index = () => events.findIndex(({ row }) => row === chosen);
  const marked = () => list.querySelector("[aria-current=true]");

  function drawQueued({ event, isChosen }) {
    return el(
      "button",
      { "aria-current": String(isChosen), onclick: () => choose(event) },
      preview(event),
      el(
        "span",
        {},
        el("strong", {}, title(event)),
        el("small", {}, when(event.time_ms)),
        reviewBadge(event) ?? el("small", {}, event.station),
      ),
    );
  }

  /** The chosen event keeps its place on the screen, however many come in above it. */
  function draw(reveal = false) {
    const before = marked()?.offsetTop;
    const items = events.map((event) => ({ event, isChosen: event.row === chosen }));
    redrawEach(list, items, drawQueued);
    const button = marked();
    if (button && reveal) {
      const lowest = button.offsetTop + button.offsetHeight - list.clientHeight;
      list.scrollTop = Math.min(Math.max(list.scrollTop, lowest), button.offsetTop);
    } else if (button) list.scrollTop += button.offsetTop - (before ?? 0);
    onChange();
  }

  function add(found) {
    events = [...new Map([...events, ...found].map((event) => [event.row, event])).values()].sort(newestFirst);
  }

  function choose(event) {
    if (event && !events.includes(event)) add([event]);
    chosen = event?.row ?? null;
    draw(true);
  }

  /** Take an event as a review has just left it. Any answer that is still on its way is older. */
  function update(event) {
    changes += 1;
    add([event]);
    draw();
  }

  /** After a review, the next event that has none. Reviewed ones stay in the queue, so that a slip can be seen. */
  function advance() {
    choose([...events.slice(index() + 1), ...events.slice(0, index()).reverse()].find(({ review }) => !review));
  }

  function reset() {
    changes += 1;
    [events, chosen, exhausted, newer.hidden] = [[], null, false, true];
    draw();
  }

  /** Ask for what is new, for older events when the end is near, and for what others have done. */
  async function read(filter) {
    const [since, page] = [changes, { ...filter, limit: PAGE }];
    const wantsOlder = !exhausted && index() >= Math.max(0, events.length - PAGE / 3);
    const [newest, older, own, reviews] = await Promise.all([
      get("events", page),
      wantsOlder ? get("events", { ...page, after: events.at(-1).row }) : null,
      chosen == null ? null : get(`events/${chosen}`),
      events.length ? get("reviews", { rows: events.map(({ row }) => row).join() }) : [],
    ]);
    return { since, newest, older, own, reviews };
  }

  /** Take what `read` gave. A busy line adds only so much above the chosen event, and the rest waits. */
  function take({ since, newest, older, own, reviews }) {
    if (since !== changes) return;
    const present = new Map(reviews.map((review) => [review.row, review]));
    events = events.map((event) => ({ ...event, ...present.get(event.row) }));
    add([...(older ?? []), ...(own ? [own] : [])]);
    if (older) exhausted = older.length < PAGE;
    const fresh = newest.filter(({ row }) => !events.some((event) => event.row === row));
    const above = chosen == null ? 0 : fresh.filter((event) => newestFirst(event, events[index()]) < 0).length;
    newer.hidden = !above || index() + above < PAGE;
    if (chosen == null && fresh.length === PAGE) [events, exhausted] = [[], false]; // there may be more in between
    if (newer.hidden) add(fresh);
    const first = Math.max(0, index() - MOST / 2);
    exhausted &&= events.length <= first + MOST;
    events = events.slice(first, first + MOST);
    if (chosen != null) return draw();
    choose(events.find(({ review }) => !review) ?? (reviews.length ? null : events[0]));
  }

  const current = () => events[index()] ?? null;
  const step = (by) => choose(events[index() + by] ?? current());
  return { element: el("div", {}, newer, list), current, choose, step, advance, update, reset, read, take };
}
