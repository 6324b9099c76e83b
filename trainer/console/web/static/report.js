// One roll's report, for the screen and for paper.

import { get, poll, post } from "./api.js";
import { el, redraw, show, table } from "./dom.js";
import { rollMap } from "./rollmap.js";
import { HOLE_RULES, VERDICTS, askForRules } from "./rolls.js";
import { MM_PER_INCH, count, dateTime, metres, number, sentence, size, yards } from "./words.js";

const MEANINGS = {
  pass: "Inspected from end to end, and within the limit.",
  fail: "Over the limit.",
  incomplete: "This is not a pass.",
  ungraded: "A grade needs the roll's length and width. Give the camera mm_per_pixel and the belt's speed.",
  running: "The roll is graded when it ends.",
};

const unbroken = (text) => el("span", { class: "unbroken" }, text);
const both = (mm) => unbroken(`${metres(mm)} (${yards(mm)})`);

function drawVerdict({ grade, rules, doubts }) {
  const [tone, word] = VERDICTS[grade.verdict];
  return el(
    "div",
    { class: `verdict ${tone}` },
    el("div", {}, el("h2", {}, word), el("p", {}, [MEANINGS[grade.verdict], ...doubts].join(" "))),
    grade.score != null &&
      el(
        "div",
        { class: "score" },
        el("b", {}, doubts.length > 0 && el("small", {}, "at least "), number(grade.score, 2)),
        el("span", {}, `points per 100 sq yd · limit ${rules.limit}`),
      ),
  );
}

function drawFacts(report) {
  const { grade, length_mm: length, width_mm: width } = report;
  const missed = report.uninspected_mm ? both(report.uninspected_mm) : count(grade.gaps, "gap");
  const facts = [
    ["Started", report.started_ms != null && dateTime(report.started_ms)],
    ["Ended", report.ended_ms != null && dateTime(report.ended_ms)],
    ["Length", length != null && both(length)],
    ["Width", width != null && `${number(width)} mm (${number(width / MM_PER_INCH, 1)} in)`],
    ["Defects", number(grade.defects)],
    ["Points", number(grade.points)],
    ["Dismissed alarms", number(report.dismissed)],
    ["Not inspected", grade.gaps ? el("span", { class: "bad-text" }, missed) : "none reported"],
  ];
  return el(
    "dl",
    {},
    facts.map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value || "–"))),
  );
}

function gapCells(gap) {
  const place = (mm) => (mm == null ? "–" : both(Math.max(mm, 0)));
  return [place(gap.from_mm), place(gap.to_mm), gap.camera, unbroken(dateTime(gap.time)), gap.detail];
}

function defectCells(defect, roll) {
  return [
    defect.along_mm == null ? "–" : both(defect.along_mm),
    defect.across_mm == null ? "–" : `${number(defect.across_mm)} mm`,
    el("a", { href: `#review?review=any&roll=${roll}&row=${defect.row}` }, defect.labels.join(", ") || "defect"),
    defect.length_mm == null ? "–" : size(defect),
    defect.points ?? "–",
    defect.review ? sentence(defect.review) : "",
  ];
}

function drawReport(report) {
  const { grade, rules, defects, gaps } = report;
  const part = (listed, all, which) =>
    listed < all &&
    el(
      "p",
      { class: "notice" },
      `Only the ${which} ${number(listed)} of ${number(all)} are shown. The figures count them all.`,
    );
  return [
    el(
      "header",
      {},
      el("h1", {}, `Roll ${report.name}`),
      el("span", {}, `Inspection report · station ${report.station}`),
    ),
    drawVerdict(report),
    drawFacts(report),
    report.reach_mm > 0 && rollMap(report),
    gaps.length > 0 && [
      el("h3", {}, "Not inspected"),
      part(gaps.length, grade.gaps, "first"),
      table(["From", "To", "Camera", "Time", "Why"], gaps.map(gapCells)),
    ],
    defects.length > 0 && [
      el(
        "h3",
        {},
        "Defects ",
        el("small", {}, report.by_class.map(([name, value]) => `${name} ${number(value)}`).join(" · ")),
      ),
      part(defects.length, grade.defects, "worst"),
      table(
        ["Along", "Across", "Class", "Length × width", "Points", "Review"],
        defects.map((defect) => defectCells(defect, report.row)),
      ),
    ],
    el(
      "footer",
      {},
      "Four-point system: a defect of up to 3, 6 or 9 inches scores 1, 2 or 3 points, and a longer one 4. ",
      `A hole scores ${HOLE_RULES[rules.holes]}. A running yard scores at most 4, and a defect longer than a yard scores 4 for each. `,
      "Grade = points × 3600 / (yards × width in inches).",
    ),
  ];
}

export function reportView({ params, signal }) {
  const row = encodeURIComponent(params.row);
  const sheet = el("article", { class: "card report" });
  let report = null;
  const take = (latest) => redraw(sheet, (report = latest), drawReport);
  poll(signal, () =>
    get(`rolls/${row}`).then(take, (error) => report ?? show(sheet, el("p", { class: "empty" }, error.message))),
  );
  const regrade = () =>
    askForRules("Rules for this roll", report.rules, "Other rolls keep their own rules.", (rules) =>
      post(`rolls/${row}/rules`, rules).then(take),
    );
  const tools = el(
    "div",
    { class: "tools" },
    el("a", { class: "button", href: `#review?roll=${row}` }, "Review its alarms"),
    el("a", { class: "button", href: `api/events.csv?roll=${row}&bom=true` }, "Export CSV"),
    el("button", { onclick: regrade }, "Rules"),
    el("button", { class: "primary", onclick: () => print() }, "Print"),
  );
  return el(
    "div",
    { class: "page" },
    el("div", { class: "filters" }, el("a", { href: "#rolls" }, "← All rolls"), tools),
    sheet,
  );
}
