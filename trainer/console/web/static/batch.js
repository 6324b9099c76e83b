// The report of a batch of loose objects.

import { el, table } from "./dom.js";
import { VERDICTS } from "./rolls.js";
import { drawGaps, factList } from "./sheet.js";
import { ZONE, count, dateTime, metres, number, percent } from "./words.js";

const MEANINGS = {
  counted: "The console has every object that the station reported.",
  incomplete: "These counts may be too low.",
  running: "These are the counts so far.",
};
const NAMES = { good: "good", defect: "defect", not_inspected: "not inspected" };

const alarming = (text) => el("span", { class: "bad-text" }, text);

function drawVerdict({ grade, doubts }) {
  const [tone, word] = VERDICTS[grade.verdict];
  const { total, good_share, not_inspected } = grade.objects;
  const unseen = not_inspected ? [`Not inspected: ${count(not_inspected, "object")}.`] : [];
  return el(
    "div",
    { class: `verdict ${tone}` },
    el("div", {}, el("h2", {}, word), el("p", {}, [MEANINGS[grade.verdict], ...doubts, ...unseen].join(" "))),
    total > 0 &&
      el(
        "div",
        { class: "score" },
        el("b", {}, percent(good_share)),
        el("span", {}, `yield of ${count(total, "object")}`),
      ),
  );
}

function missedBelt({ grade, uninspected_mm: mm, length_mm: length }) {
  if (!grade.gaps) return "none reported";
  return alarming(mm ? metres(mm) + (length ? ` (${percent(mm / length)})` : "") : count(grade.gaps, "gap"));
}

export function batchSheets(report) {
  const { objects, defects } = report.grade;
  const share = (part) => (part ? `${number(part)} (${percent(part / objects.total)})` : "0");
  const cells = (each) => [
    each.label || NAMES[each.verdict],
    each.verdict === "not_inspected" ? alarming(NAMES[each.verdict]) : NAMES[each.verdict],
    share(each.count),
    `${number(each.mean_size, 1)} ${each.unit}`,
    `${number(each.least_size)} to ${number(each.most_size)} ${each.unit}`,
  ];
  return [
    drawVerdict(report),
    factList([
      ["Started", report.started_ms != null && dateTime(report.started_ms)],
      ["Ended", report.ended_ms != null && dateTime(report.ended_ms)],
      ["Objects a minute", objects.per_minute != null && number(objects.per_minute)],
      ["Dismissed alarms", number(report.dismissed)],
      ["Good", share(objects.good)],
      ["Defects", share(defects)],
      ["Objects not inspected", objects.not_inspected ? alarming(share(objects.not_inspected)) : "0"],
      ["Belt not inspected", missedBelt(report)],
    ]),
    objects.total > 0 && table(["Class", "Verdict", "Objects", "Mean size", "Sizes"], report.classes.map(cells)),
    drawGaps(report),
    el(
      "footer",
      {},
      "Yield is the good objects as a share of all. A size is an object's longer side. The counts are the station's ",
      `verdicts, and reviews do not change them. Times are in the zone ${ZONE}.`,
    ),
  ];
}
