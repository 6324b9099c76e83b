// The two buttons: teach the reviews to a model, and push the result.

import { get, poll, post } from "./api.js";
import { badge, el, redraw, table } from "./dom.js";
import { count, number, when } from "./words.js";

const teachable = (counts) => Object.entries(counts).filter(([sort]) => sort !== "gone");
const total = (counts) => teachable(counts).reduce((sum, [, value]) => sum + value, 0);
const short = (model) => el("code", {}, model.slice(0, 8));
const eventLink = (row, ...children) => el("a", { href: `#review?row=${row}` }, children);
const verdict = ({ found, right }) =>
  badge(right ? "good" : "bad", `${right ? "✓" : "✗"} ${found.join(", ") || "good"}`);

function drawFrame({ row, labels, before, after }) {
  const picture = el("img", { src: `api/events/${row}/frame.png`, alt: "", loading: "lazy" });
  return [eventLink(row, picture, labels.join(", ")), verdict(before), verdict(after)];
}

function drawResult({ frames, earlier, lines, held, warnings = [] }) {
  const right = (side) => frames.filter((frame) => frame[side].right).length;
  const wrong = frames.length - right("after");
  const of = (part, whole) => `${number(part)} of ${number(whole)}`;
  const scores = [
    ["Reviewed frames", of(right("before"), frames.length), el("b", {}, of(right("after"), frames.length))],
    ["Earlier photos", of(earlier.right_before, earlier.photos), el("b", {}, of(earlier.right_after, earlier.photos))],
  ];
  const wrongFirst = frames.toSorted((a, b) => a.after.right - b.after.right);
  return [
    table(["Judged right", "Before", "After"], scores),
    el("small", {}, "Each frame was judged by a model that had not seen it. A tick needs the right name too."),
    warnings.map((warning) => el("p", { class: "notice" }, warning)),
    wrong > 0 &&
      el("p", { class: "notice" }, `Still wrong: ${count(wrong, "frame")}. Review more of that kind, and teach again.`),
    earlier.worse > 0 &&
      el("p", { class: "notice" }, `Now wrong, and right before: ${count(earlier.worse, "earlier photo")}.`),
    el("div", { class: "frames" }, table(["Frame", "Before", "After"], wrongFirst.map(drawFrame))),
    held.length > 0 &&
      el(
        "details",
        { class: "notice" },
        el("summary", {}, `${count(held.length, "review")} left out`),
        held.map(({ row, reason }) => el("p", {}, eventLink(row, `Event ${row}`), `: ${reason}`)),
      ),
    el(
      "details",
      {},
      el("summary", {}, "All figures"),
      lines.map(([name, value]) => el("p", {}, el("small", {}, `${name}: `), value)),
    ),
  ];
}

export function teachingPanel(signal) {
  const element = el("aside", { class: "teaching" });
  const skipped = new Set();
  let models = [];
  let busy = null;
  let news = [];

  async function refresh() {
    models = await get("models");
    draw();
  }

  async function run(model, verb, work) {
    [busy, news] = [{ model, verb }, []];
    draw();
    news = await work().catch((error) => [{ accepted: false, message: error.message }]);
    await refresh().finally(() => {
      busy = null;
      draw();
    });
  }

  function actionButton(entry, verb, text, doing, enabled, work) {
    const onlyLeftOut = ({ stale, untaught, result }) => !stale && total(untaught) <= result.held.length;
    const next = enabled && !(verb === "teach" && entry.version && onlyLeftOut(entry.version));
    const active = busy?.model === entry.model && busy.verb === verb;
    const attributes = { class: next ? "primary" : "", disabled: !enabled || !!busy, "aria-busy": String(active) };
    return el("button", { ...attributes, onclick: () => run(entry.model, verb, work) }, active ? doing : text);
  }

  function drawVersion(entry) {
    const { version } = entry;
    const stations = Object.keys(entry.stations);
    function choice(name) {
      const onchange = ({ target }) => (target.checked ? skipped.delete(name) : skipped.add(name));
      return el("label", {}, el("input", { type: "checkbox", checked: !skipped.has(name), onchange }), name);
    }
    const chosen = () => stations.filter((name) => stations.length === 1 || !skipped.has(name));
    const push = () => post("push", { parent: entry.model, model: version.model, stations: chosen() });
    return el(
      "div",
      { class: "version" },
      el(
        "div",
        { class: "row" },
        el("h3", {}, "New model ", short(version.model)),
        el("small", {}, when(version.time_ms)),
      ),
      drawResult(version.result),
      version.stale && el("p", { class: "notice" }, "A review has changed since. Teach again."),
      stations.length > 1 && el("div", { class: "targets" }, stations.map(choice)),
      actionButton(entry, "push", "Sign and push", "Pushing…", !version.stale, push),
    );
  }

  function drawModel(entry) {
    const { version, untaught } = entry;
    const waiting = total(untaught);
    const more = !version || version.stale || total(version.untaught) > 0;
    const teach = () => post("teach", { model: entry.model }).then(() => []);
    const sorts = teachable(untaught).map(([review, value]) => `${number(value)} ${review}`);
    return el(
      "article",
      { class: "card" },
      el(
        "div",
        { class: "row" },
        el("h3", {}, "Model ", short(entry.model)),
        el("small", { title: entry.file }, entry.file?.split(/[\\/]/).at(-1)),
      ),
      el("small", {}, `Runs on ${Object.keys(entry.stations).join(", ")}`),
      entry.problem && el("p", { class: "notice" }, entry.problem),
      el("p", {}, waiting ? `Not yet learnt: ${sorts.join(", ")}.` : "It has no new reviews to learn."),
      untaught.gone > 0 &&
        el("small", {}, `${count(untaught.gone, "review")} came too late: the station no longer had the frame.`),
      more &&
        actionButton(
          entry,
          "teach",
          waiting ? `Teach ${count(waiting, "review")}` : "Teach",
          "Teaching…",
          waiting > 0 && !entry.problem,
          teach,
        ),
      version && drawVersion(entry),
    );
  }

  function drawNews({ station, accepted, message }) {
    return el(
      "p",
      { class: accepted ? "notice done" : "notice failed", role: "status" },
      station && el("b", {}, `${station}: `),
      message,
    );
  }

  function draw() {
    const pressing = (entry) => total(entry.untaught) > 0;
    redraw(element, { models, busy, news }, () => [
      news.map(drawNews),
      models.toSorted((a, b) => pressing(b) - pressing(a)).map(drawModel),
      !models.length && el("p", { class: "empty" }, "No station has named its model yet."),
      el("a", { href: "api/reviewed.zip", target: "_blank" }, "Download the reviewed images"),
    ]);
  }

  function classesOf(model) {
    const classes = models.find((entry) => entry.model === model)?.classes;
    return classes?.length ? classes : null;
  }

  poll(signal, refresh);
  return { element, refresh, classesOf };
}
