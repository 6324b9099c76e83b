// What the reports of a roll and of a batch have in common.

import { el, table } from "./dom.js";
import { dateTime, metres, number, yards } from "./words.js";

const unbroken = (text) => el("span", { class: "unbroken" }, text);

export const both = (mm) => unbroken(`${metres(mm)} (${yards(mm)})`);

export const factList = (facts) =>
  el(
    "dl",
    {},
    facts.map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value || "–"))),
  );

function gapCells(gap) {
  const place = (mm) => (mm == null ? "–" : both(Math.max(mm, 0)));
  return [place(gap.from_mm), place(gap.to_mm), gap.camera, unbroken(dateTime(gap.time)), gap.detail];
}

export const drawGaps = ({ gaps, grade }) =>
  gaps.length > 0 && [
    el("h3", {}, "Not inspected"),
    gaps.length < grade.gaps &&
      el("p", { class: "notice" }, `Only the first ${number(gaps.length)} of ${number(grade.gaps)} are shown.`),
    table(["From", "To", "Camera", "Time", "Why"], gaps.map(gapCells)),
  ];
