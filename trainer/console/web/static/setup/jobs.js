// Under a step's buttons: what its job is doing, or why that failed or did not start.

import { post } from "../api.js";
import { el, explained, problemLine, redraw } from "../dom.js";
import { drawFailure, drawStep } from "../job.js";

/** `act` wraps what a control does, so that a refusal appears here. */
export function jobLine(setup, kind, stop = "Cancel") {
  const [step, failure, problem] = [el("div", { class: "step" }), el("div"), problemLine()];
  const act = (work) => explained(problem, work);
  const cancel = el("button", { onclick: act(() => post(`${setup.path}/cancel`, {}).then(setup.refresh)) }, stop);
  const running = el("div", { class: "row", hidden: true }, step, cancel);
  function draw({ job }) {
    const own = job?.kind === kind ? job : null;
    running.hidden = !own?.running;
    redraw(step, own?.step ?? null, drawStep);
    redraw(failure, own?.error && !own.cancelled ? own : null, (failed) => failed && drawFailure(failed));
  }
  return { element: [running, failure, problem], act, draw };
}
