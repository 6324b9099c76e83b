// The bar under the header. It is on every view, and stays while the page scrolls.

import { post, query } from "./api.js";
import { badge, el, redraw, redrawEach, show } from "./dom.js";
import { ZONE, count, sentence, source, when } from "./words.js";

const AT_EASE = ["ok", "starting", "finished", "stopped", "unknown"];
const STATION_TROUBLE = {
  lost: ["is lost", "Its product may be passing uninspected. Check its power and network."],
  silent: ["is silent", "Nothing has come from it for over a minute. Check its power and network."],
};

/** What keeps a station from inspecting at this moment. */
export function stationAlarms(station) {
  if (Object.hasOwn(STATION_TROUBLE, station.status)) {
    const [state, text] = STATION_TROUBLE[station.status];
    return [{ title: `Station ${station.name} ${state}`, text }];
  }
  if (station.status === "stopped" && station.roll) {
    return [{ title: `Station ${station.name} is stopped`, text: `Roll ${station.roll.name} is not being inspected.` }];
  }
  return station.cameras
    .filter((camera) => !AT_EASE.includes(camera.state))
    .map((camera) => ({
      title: `${station.name} / ${camera.name} is not inspecting`,
      text: camera.detail ?? sentence(camera.state),
    }));
}

/** By the alarm's title, since an alarm is drawn anew whenever it grows. */
const refusals = new Map();

function alarmsOf(line) {
  const deaf = line.away ? "This page is out of date" : "The console is not recording";
  return [
    ...(line.problem ? [{ title: deaf, text: line.problem }] : []),
    ...line.stations.flatMap(stationAlarms),
    ...line.gaps.map((gap) => ({
      title: `Not inspected on ${source(gap)}`,
      text: `${count(gap.count, "gap")} from ${when(gap.from_ms)} to ${when(gap.until_ms)}. ${gap.detail}`,
      seen: { station: gap.station, camera: gap.camera, count: gap.count },
    })),
    ...line.losses.map((loss) => ({
      title: `${count(loss.events, "event")} from ${loss.station} never arrived`,
      text: `Noticed at ${when(loss.time_ms)}. The station's outbox or the broker's queue may have been full.`,
      seen: { station: loss.station, count: loss.count },
    })),
  ];
}

function drawAlarm({ title, text, seen, refusal }) {
  const acknowledge = () => post("acknowledge", seen).catch((error) => refusals.set(title, error.message));
  return el(
    "div",
    { class: seen ? "alarm past" : "alarm" },
    el("strong", {}, title),
    el("span", { tabindex: 0, title: text }, text),
    seen && el("a", { href: `#live?${query({ kind: "gap", station: seen.station })}` }, "Show"),
    seen && el("button", { onclick: acknowledge }, "Acknowledge"),
    refusal && el("p", {}, refusal),
  );
}

function drawLink({ problem, malformed, away }) {
  return [
    el("small", { title: "The time zone of all times on this page" }, ZONE),
    malformed.count > 0 &&
      el("span", { title: malformed.last }, badge("warn", `${count(malformed.count, "malformed message")} skipped`)),
    problem ? badge("bad", away ? "No contact" : "Not recording") : badge("good", "Recording"),
  ];
}

export function drawAlarms(line) {
  const alarms = alarmsOf(line).map((alarm) => ({ ...alarm, refusal: refusals.get(alarm.title) }));
  refusals.forEach((_, title) => alarms.some((alarm) => alarm.title === title) || refusals.delete(title));
  redrawEach(document.querySelector("#alarms"), alarms, drawAlarm);
  const { problem, malformed, away } = line;
  redraw(document.querySelector("#link"), { problem, malformed, away }, drawLink);
  document.title = alarms.length ? `⚠ ${count(alarms.length, "alarm")} · Beltsight` : "Beltsight";
}

/** For someone who is not signed in, and so is told nothing of the line. */
export function clearAlarms() {
  show(document.querySelector("#alarms"));
  show(document.querySelector("#link"));
  document.title = "Beltsight";
}
