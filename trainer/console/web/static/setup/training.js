// Training, and what came of it.

import { el, field, options, redraw, table } from "../dom.js";
import { count, when } from "../words.js";
import { jobLine } from "./jobs.js";

const DESCRIPTORS = [
  ["balanced", "Balanced"],
  ["accurate", "Accurate, and slower"],
  ["fast", "Fast"],
  ["texture", "Texture, which needs no download"],
];
const NEXT = {
  true: "Try it in shadow, and look at its alarms.",
  false: "The report shows what it got wrong. Check the labels and the region, add photos, and train again.",
};

export function trainingStep(setup) {
  const job = jobLine(setup, "train");
  const result = el("div", { class: "outcome" });
  const descriptor = el(
    "select",
    { onchange: job.act(() => setup.change({ descriptor: descriptor.value })) },
    options(DESCRIPTORS),
  );
  const train = el("button", { onclick: job.act(() => setup.start("train")) }, "Train");

  function drawResult({ model, time_ms, outdated, result: { ready, verdict, lines, set_aside } }) {
    const aside = `Set aside, since they are far from the rest: ${count(set_aside, "good picture")}. The report shows them.`;
    return [
      el("p", { class: ready ? "notice done" : "notice failed" }, el("b", {}, verdict), " ", NEXT[ready]),
      set_aside > 0 && el("p", { class: "notice" }, aside),
      outdated && el("p", { class: "notice" }, "The photos, labels or settings have changed since. Train again."),
      el(
        "div",
        { class: "buttons" },
        el("a", { class: "button", href: `api/${setup.path}/report.html`, target: "_blank" }, "Read the report"),
        el("small", {}, "Model ", el("code", {}, model.slice(0, 8)), `, ${when(time_ms)}`),
      ),
      el("details", {}, el("summary", {}, "All figures"), table([], lines)),
    ];
  }

  function draw(state) {
    const { trained, photos, product } = state;
    if (document.activeElement !== descriptor) descriptor.value = product.descriptor;
    train.disabled = !photos.product || !!state.job?.running;
    train.className = !photos.unsorted && (!trained || trained.outdated) ? "primary" : "";
    job.draw(state);
    redraw(result, trained, () => trained && drawResult(trained));
  }

  return {
    element: [el("div", { class: "buttons" }, field("Kind of model", descriptor), train), job.element, result],
    draw,
  };
}
