// The models in use: teach one its reviews, push the result, or roll a push back.

import { get, poll, post } from "./api.js";
import { ask, badge, el, redraw, table } from "./dom.js";
import { drawFailure, drawStep } from "./job.js";
import { count, number, when } from "./words.js";

const DOING = { teach: "Teaching…", push: "Pushing…", rollback: "Rolling back…" };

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

function drawPlaces({ stations, statuses }) {
  const [online, away] = [true, false].map((wanted) =>
    Object.keys(stations).filter((name) => (statuses[name] === "online") === wanted),
  );
  const state = (name) => (statuses[name] === "unknown" ? "cannot be heard" : `is ${statuses[name]}`);
  return [
    online.length > 0 && el("small", {}, `Runs on ${online.join(", ")}`),
    away.map((name) => el("small", { class: "bad-text" }, `Last used on ${name}, which ${state(name)}`)),
  ];
}

function drawAnswer({ station, accepted, message, time_ms }) {
  return el(
    "p",
    { class: accepted ? "notice done" : "notice failed", role: "status" },
    el("b", {}, `${station}, ${when(time_ms)}: `),
    message,
  );
}

/** The console holds the job, so that every page shows it. Only a refusal to start one is this page's own. */
export function teachingPanel(signal) {
  const element = el("div", { class: "models" });
  const progress = el("div", { class: "step" });
  const skipped = new Set();
  let [models, job, refused] = [[], null, null];
  let [asked, starting, watching] = [0, false, false];

  async function refresh() {
    const turn = ++asked;
    const latest = await get("job"); // first, so that the models are no older than a job's end
    const found = await get("models");
    if (turn !== asked) return;
    [job, models] = [latest, found];
    draw();
    if (watching && !job?.running) {
      watching = false;
      element.querySelector(".notice.failed, .notice.done, .version")?.scrollIntoView({ block: "nearest" });
    }
  }

  async function start(kind, subject, body) {
    [starting, refused] = [true, null];
    draw();
    try {
      job = await post(kind, { ...body, wait: false });
      watching = true;
    } catch (error) {
      refused = { kind, subject, error: error.message };
    }
    starting = false;
    await refresh();
  }

  /** A button, and under it what its job is doing, or why that failed. */
  function jobButton(entry, kind, text, { enabled = true, style = "", onclick }) {
    const own = (each) => each?.kind === kind && each.subject === entry.model;
    const active = own(job) && job.running;
    const failure = [refused, job].find((each) => own(each) && each.error);
    const disabled = !enabled || starting || !!job?.running;
    return [
      el("button", { class: style, disabled, "aria-busy": String(active), onclick }, active ? DOING[kind] : text),
      active && progress,
      active && kind === "teach" && el("button", { onclick: () => post("job/cancel", {}).then(refresh) }, "Cancel"),
      failure && drawFailure(failure),
    ];
  }

  function drawVersion(entry) {
    const { version } = entry;
    const stations = Object.keys(entry.stations);
    function choice(name) {
      const onchange = ({ target }) => (target.checked ? skipped.delete(name) : skipped.add(name));
      return el("label", {}, el("input", { type: "checkbox", checked: !skipped.has(name), onchange }), name);
    }
    const chosen = () => stations.filter((name) => stations.length === 1 || !skipped.has(name));
    const onclick = () => start("push", entry.model, { parent: entry.model, model: version.model, stations: chosen() });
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
      jobButton(entry, "push", "Sign and push", { enabled: !version.stale, style: "primary", onclick }),
    );
  }

  function askToRollBack({ model, pushed_to: stations }) {
    const choice = (name) => el("label", {}, el("input", { type: "checkbox", name, checked: true }), name);
    const body = [el("p", {}, "These stations go back to the model before their last push."), stations.map(choice)];
    ask(`Roll back model ${model.slice(0, 8)}?`, body, "Roll back", (ticked) => {
      if (!Object.keys(ticked).length) throw new Error("Tick at least one station.");
      return start("rollback", model, { model, stations: Object.keys(ticked) });
    });
  }

  function drawModel(entry) {
    const { model, version, untaught } = entry;
    const waiting = total(untaught);
    const more = !version || version.stale || total(version.untaught) > 0;
    const onlyLeftOut = version && !version.stale && total(version.untaught) <= version.result.held.length;
    const enabled = waiting > 0 && !entry.problem;
    const sorts = teachable(untaught).map(([review, value]) => `${number(value)} ${review}`);
    return el(
      "article",
      { class: "card" },
      el(
        "div",
        { class: "row" },
        el("h3", {}, "Model ", short(model)),
        el("small", { title: entry.file }, entry.file?.split(/[\\/]/).at(-1)),
      ),
      drawPlaces(entry),
      entry.problem && el("p", { class: "notice" }, entry.problem),
      el("p", {}, waiting ? `Not yet learnt: ${sorts.join(", ")}.` : "It has no new reviews to learn."),
      untaught.gone > 0 &&
        el("small", {}, `${count(untaught.gone, "review")} came too late: the station no longer had the frame.`),
      more &&
        jobButton(entry, "teach", waiting ? `Teach ${count(waiting, "review")}` : "Teach", {
          enabled,
          style: enabled && !onlyLeftOut ? "primary" : "",
          onclick: () => start("teach", model, { model }),
        }),
      version && drawVersion(entry),
      entry.answers.map(drawAnswer),
      entry.pushed_to.length > 0 && jobButton(entry, "rollback", "Roll back…", { onclick: () => askToRollBack(entry) }),
    );
  }

  function draw() {
    const pressing = (entry) => total(entry.untaught) > 0;
    redraw(progress, job?.step, drawStep);
    redraw(element, { models, job: { ...job, step: null }, refused, starting }, () => [
      models.toSorted((a, b) => pressing(b) - pressing(a)).map(drawModel),
      !models.length && el("p", { class: "empty" }, "No station has named its model yet."),
    ]);
  }

  poll(signal, refresh);
  return { element, refresh };
}
