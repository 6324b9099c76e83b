// A camera's false alarms in the plant's own unit, what another threshold would have done, and setting one.

import { get, isRefusal, poll, post, query } from "./api.js";
import { ask, el, explained, field, options, problemLine, redraw, redrawEach, show, table, toast } from "./dom.js";
import { preview, title } from "./picture.js";
import { count, dateTime, number } from "./words.js";

const UNITS = {
  "100m": (amount) => `${number(100 * amount)} m`,
  "1000objects": (amount) => count(Math.round(1000 * amount), "object"),
  hour: (amount) =>
    amount < 1 / 60
      ? "under a minute"
      : amount < 2
        ? count(Math.round(60 * amount), "minute")
        : `${number(amount, 1)} hours`,
};
const NAMES = { "100m": "100 m", "1000objects": "1,000 objects", hour: "hour" };
const ROOM = 1;

const perUnit = (alarms, amount) => number(alarms / amount, alarms / amount < 10 ? 2 : 0);

/** Alarms that nobody has reviewed may be false too. */
const rateOf = ({ false: sure, open }, amount) =>
  open ? `${perUnit(sure, amount)} to ${perUnit(sure + open, amount)}` : perUnit(sure, amount);

function above(steps, threshold) {
  const total = (outcome) => steps.reduce((sum, step) => sum + (step.score > threshold ? step[outcome] : 0), 0);
  return { real: total("real"), false: total("false"), open: total("open") };
}

function drawRate({ amounts, alarms, since_ms }) {
  const units = Object.entries(amounts);
  if (!units.length) return el("p", { class: "empty" }, "This model has not inspected anything yet.");
  const figure = ([unit, amount]) =>
    el(
      "div",
      {},
      el("b", {}, rateOf(alarms, amount)),
      el("span", {}, `per ${NAMES[unit]}, in a run of ${UNITS[unit](amount)}`),
    );
  return [
    el("div", { class: "figures rates" }, units.map(figure)),
    el(
      "small",
      {},
      `Since ${dateTime(since_ms)}: ${count(alarms.real, "real defect")} and ${count(alarms.false, "false alarm")}. `,
      alarms.open > 0 && `The higher figure also counts as false the ${number(alarms.open)} that nobody has reviewed.`,
    ),
  ];
}

function drawAdvice({ advice, amounts, unit }) {
  const [amount, words] = [amounts[unit] ?? 0, UNITS[unit]];
  const time =
    unit !== "hour" && amounts.hour
      ? ` It takes ${UNITS.hour((advice.needed / amount) * amounts.hour)} in all at this pace.`
      : "";
  const length = `This rate needs a run of ${words(advice.needed)}, and this one has ${words(amount)}.`;
  return [
    el(
      "p",
      { class: amount < advice.needed ? "notice" : "" },
      length,
      amount < advice.needed && [time, " Let the line run on."],
    ),
    advice.ask.length > 0 && el("p", {}, "These scored highest. Is each one a defect?"),
  ];
}

export function thresholdView({ params, signal }) {
  const { station, camera } = params;
  const [rate, advice, asking, outcome, suggestion] = [
    el("div"),
    el("div", { class: "outcome" }),
    el("div", { class: "feed items" }),
    el("div"),
    el("div", { class: "buttons" }),
  ];
  const [problem, missing] = [problemLine(), el("p", { class: "empty", hidden: true })];
  const wanted = el("input", {
    type: "number",
    min: 0,
    step: "any",
    value: 1,
    class: "short",
    onchange: explained(problem, refresh),
  });
  const unit = el("select", { onchange: explained(problem, refresh) });
  // Scores run into the hundreds, and the choice lies among the first few, so the slider is logarithmic.
  const slider = el("input", {
    type: "range",
    step: 0.01,
    "aria-label": "Slider",
    oninput: () => choose(Math.sinh(+slider.value)),
  });
  const typed = el("input", {
    type: "number",
    step: 0.1,
    class: "short",
    oninput: () => typed.value && choose(+typed.value),
  });
  const apply = el("button", { class: "primary", onclick: askToApply });
  let [run, chosen, asked] = [null, null, 0];

  function choose(threshold) {
    chosen = Math.round(10 * threshold) / 10;
    draw();
  }

  function askToApply() {
    const [threshold, { model }] = [chosen, run];
    const lost = run.alarms.real - above(run.steps, threshold).real;
    const body = [
      el(
        "p",
        {},
        `${station} / ${camera} uses it at once, and its figures start afresh. Roll back, under Review and teach, undoes it.`,
      ),
      lost > 0 &&
        el("p", { class: "notice failed" }, `It would have let ${count(lost, "real defect")} of this run pass.`),
    ];
    ask(`Set the threshold to ${number(threshold, 1)}?`, body, "Sign and push", async () => {
      toast((await post("threshold", { station, camera, model, threshold })).message);
      chosen = null;
      await refresh();
    });
  }

  function drawQuestion(event) {
    const seen = { review: event.review, labels: event.labels };
    const say = (review) =>
      explained(
        problem,
        (click) => click.detail < 2 && post(`events/${event.row}/review`, { ...review, seen }).then(refresh),
      );
    const yes = event.kind === "sample" ? { action: "relabel", label: "other" } : { action: "confirm" };
    const href = `#review?${query({ kind: event.kind, station, review: "any", row: event.row })}`;
    return el(
      "div",
      { class: "card event" },
      el("a", { href, title: "Open it in the review" }, preview(event)),
      el("div", { class: "row" }, el("strong", {}, title(event)), el("small", {}, number(event.message.score, 1))),
      el(
        "div",
        { class: "row answers" },
        el("button", { onclick: say(yes) }, "Yes"),
        el("button", { onclick: say({ action: "dismiss" }) }, "No"),
      ),
    );
  }

  function drawOutcome([{ steps, alarms, amounts, unit: per, threshold: present }, threshold]) {
    const [then, known] = [threshold === null ? alarms : above(steps, threshold), above(steps, -Infinity).real];
    const both = (text) => [alarms, then].map(text);
    const rows = [
      ["Real defects caught", ...both((each) => `${number(each.real)} of ${number(known)}`)],
      ["False alarms", ...both((each) => number(each.false))],
      ["Alarms not reviewed", ...both((each) => number(each.open))],
      [`False alarms per ${NAMES[per]}`, ...both((each) => (amounts[per] ? rateOf(each, amounts[per]) : "–"))],
    ];
    return [
      table(["In this run", `At ${number(present, 1)}, as it is`, `At ${number(threshold ?? present, 1)}`], rows),
      threshold !== null &&
        threshold < present &&
        el(
          "p",
          { class: "notice" },
          "Below the present threshold, only a sample of the frames is known. There may be more alarms.",
        ),
    ];
  }

  function draw() {
    const scores = [run.threshold, ...run.steps.map(({ score }) => score)];
    const [least, most] = [scores.reduce((a, b) => Math.min(a, b)), scores.reduce((a, b) => Math.max(a, b))];
    const [min, max, value] = [least - ROOM, most + ROOM, chosen ?? run.threshold].map(Math.asinh);
    Object.assign(slider, { min, max, value });
    if (document.activeElement !== typed) typed.value = (chosen ?? run.threshold).toFixed(1);
    const units = Object.keys(run.amounts).map((each) => [each, NAMES[each]]);
    redraw(unit, [units, run.unit], () => options(units, run.unit));
    redraw(rate, run, drawRate);
    redraw(advice, run, drawAdvice);
    redrawEach(asking, run.advice.ask, drawQuestion);
    redraw(outcome, [run, chosen], drawOutcome);
    redraw(
      suggestion,
      run.advice.threshold,
      (threshold) =>
        threshold !== null && [
          el(
            "p",
            { class: "notice done" },
            `By this run, a threshold of ${number(threshold, 1)} should hold that rate.`,
          ),
          el("button", { onclick: () => choose(threshold) }, "Try it below"),
        ],
    );
    apply.disabled = chosen === null || chosen === run.threshold;
    apply.textContent = apply.disabled ? "Move the slider to choose" : `Set it to ${number(chosen, 1)}…`;
  }

  async function refresh() {
    const turn = ++asked;
    const values = { station, camera, rate: +wanted.value > 0 ? wanted.value : null, unit: unit.value };
    try {
      const found = await get("false-alarms", values);
      if (turn !== asked) return;
      if (run?.model !== found.model) chosen = null;
      [run, missing.hidden, body.hidden] = [found, true, false];
      draw();
    } catch (error) {
      if (!isRefusal(error) || (run && error.status !== 404)) throw error;
      [show(missing, error.message).hidden, body.hidden] = [false, true];
    }
  }

  const card = (heading, ...children) => el("section", { class: "card" }, el("h3", {}, heading), children);
  const body = el(
    "div",
    { class: "steps", hidden: true },
    card("False alarms, by your reviews", rate),
    card(
      "Find the threshold for a rate",
      el("div", { class: "buttons" }, field("False alarms", wanted), field("For each", unit)),
      advice,
      problem,
      asking,
      suggestion,
    ),
    card(
      "Try another threshold",
      el("div", { class: "buttons" }, slider, field("Threshold", typed)),
      outcome,
      el("div", { class: "buttons" }, apply),
    ),
  );
  poll(signal, refresh);
  const reviews = el("a", { class: "button", href: `#review?${query({ station })}` }, "Review its alarms");
  const heading = el(
    "div",
    { class: "filters" },
    el("h2", {}, `${station} / ${camera}`),
    el("div", { class: "tools" }, reviews),
  );
  return el("div", { class: "page" }, heading, missing, body);
}
