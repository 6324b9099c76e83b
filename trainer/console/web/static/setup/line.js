// The trained model on its camera: in shadow, live, and back again.

import { query } from "../api.js";
import { el, explained, problemLine, redraw, table } from "../dom.js";
import { drawFailure } from "../job.js";
import { count, number, percent } from "../words.js";

const NO_KEY =
  "This station has no public key, so it accepts no models. Add the console's under [updates] in its file.";

function drawCounts({ counts, hasModel }) {
  if (!counts) return null;
  const { judged, skipped, failed, both, only_running, only_shadow } = counts;
  const cell = (part) => (judged ? `${number(part)} (${percent(part / judged)})` : "–");
  const rows = hasModel
    ? [
        ["Both models", cell(both)],
        ["Only the running one", cell(only_running)],
        ["Only the new one", cell(only_shadow)],
      ]
    : [["The new model", cell(only_shadow)]];
  return [
    table(["An alarm from", `Of ${count(judged, "frame")}`], rows),
    skipped > 0 && el("small", {}, `${count(skipped, "frame")} skipped, so that the line is not held up.`),
    failed > 0 &&
      el(
        "p",
        { class: "notice failed" },
        `It could not judge ${count(failed, "frame")}. Check the picture's size and light.`,
      ),
  ];
}

function situation({ product, trained, line }) {
  const camera = `${product.station} / ${product.camera}`;
  if (!trained) return ["", "Train a model first."];
  if (!product.station) return ["", "Choose a camera in step 1."];
  if (line.status !== "online") return ["notice failed", `Station ${product.station} is not online.`];
  if (line.accepts_updates === false) return ["notice failed", NO_KEY];
  if (line.live && !line.has_settings)
    return ["notice", `It is live on ${camera}, but with another scale, speed or rules than this page has.`];
  if (line.live) return ["notice done", `It is live on ${camera}.`];
  const present = line.model ? `runs ${line.recipe ? `recipe ${line.recipe}` : "another model"}` : "inspects nothing";
  if (line.shadow) return ["notice", `It is in shadow, and rejects nothing. ${camera} still ${present}.`];
  return ["", `${camera} ${present}. In shadow, the new model judges the line's frames, and rejects nothing.`];
}

export function lineStep(setup) {
  const [controls, counts, problem] = [el("div", { class: "outcome" }), el("div", { class: "outcome" }), problemLine()];

  function drawControls(state) {
    const { product, trained, line, order } = state;
    const [tone, text] = situation(state);
    const disabled = !trained || line.status !== "online" || !line.accepts_updates || !!order?.running;
    function button(move, words, style = "") {
      const busy = String(!!order?.running && order.kind === move);
      return el(
        "button",
        { class: style, disabled, "aria-busy": busy, onclick: explained(problem, () => setup.start("line", { move })) },
        words,
      );
    }
    const link = (view, values, words) =>
      el("a", { href: `#${view}?${query({ station: product.station, ...values })}` }, words);
    const buttons = line.live
      ? [
          !line.has_settings && button("settings", "Send the new settings", "primary"),
          button("back", "Go back"),
          link("live", {}, "See its defects"),
          link("threshold", { camera: product.camera }, "Set its false alarms"),
        ]
      : line.shadow
        ? [
            button("live", "Go live", "primary"),
            button("end_shadow", "End the trial"),
            link("live", { kind: "sample" }, "See its alarms"),
          ]
        : [button("shadow", "Try it in shadow", trained ? "primary" : ""), button("live", "Go live")];
    return [
      el("p", { class: tone, role: "status" }, text),
      el("div", { class: "buttons" }, buttons),
      order?.error && drawFailure(order),
    ];
  }

  function draw({ product, trained, line, order }) {
    redraw(controls, { product, trained: !!trained, line: { ...line, counts: null }, order }, drawControls);
    redraw(counts, { counts: line.counts, hasModel: !!line.model }, drawCounts);
  }

  return { element: [controls, problem, counts], draw };
}
