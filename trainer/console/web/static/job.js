// What a job is doing, or why it ended.

import { el } from "./dom.js";
import { when } from "./words.js";

export const drawStep = (step) =>
  step && [
    el("progress", { max: step.total, value: step.total ? step.done : null }),
    el("small", {}, step.title, step.total ? `: ${step.done} of ${step.total}` : step.done > 0 && `: ${step.done}`),
  ];

export const drawFailure = ({ started_ms, error, cancelled }) =>
  el("p", { class: cancelled ? "notice" : "notice failed" }, started_ms && `${when(started_ms)}: `, error);
