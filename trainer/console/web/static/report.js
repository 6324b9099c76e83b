// One roll's report, for the screen and for paper.

import { get, isRefusal, poll, post, query } from "./api.js";
import { batchSheets } from "./batch.js";
import { el, redraw, table } from "./dom.js";
import { rollMap } from "./rollmap.js";
import { HOLE_RULES, VERDICTS, askForRules } from "./rolls.js";
import { both, drawGaps, factList } from "./sheet.js";
import { MM_PER_INCH, ZONE, count, dateTime, number, sentence, size } from "./words.js";

const FIRST_ROWS = 100;
const MEANINGS = {
  pass: "Inspected from end to end, and within the limit.",
  fail: "Over the limit.",
  incomplete: "This is not a pass.",
  ungraded: "A grade needs the roll's length and width. Give the camera mm_per_pixel and the belt's speed.",
  running: "The roll is graded when it ends.",
};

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
  return factList(facts);
}

function defectCells(defect, roll) {
  return [
    defect.along_mm == null ? "–" : both(defect.along_mm),
    defect.across_mm == null ? "–" : `${number(defect.across_mm)} mm`,
    el("a", { href: `#review?review=any&roll=${roll}&row=${defect.row}` }, defect.labels.join(", ") || "defect"),
    defect.length_mm == null ? "–" : size(defect),
    [defect.points ?? "–", defect.points < defect.points_alone && el("small", {}, ` of ${defect.points_alone}*`)],
    defect.review ? sentence(defect.review) : "",
  ];
}

/** The rows, one for all that are not shown, and the total that they add up to. */
function drawDefects(report, limit, showAll) {
  const { grade } = report;
  const shown = report.defects.slice(0, limit);
  const sum = (text, points) => [text, "", "", "", el("b", {}, number(points)), ""];
  const others = grade.defects - shown.length;
  const rest = shown.reduce((left, { points }) => left - (points ?? 0), grade.points);
  const rows = [
    ...shown.map((defect) => defectCells(defect, report.row)),
    ...(others > 0 ? [sum(count(others, "other defect"), rest)] : []),
    sum(el("b", {}, "Total"), grade.points),
  ];
  const listed = number(report.defects.length);
  return [
    el("h3", {}, "Defects"),
    report.defects.length < grade.defects &&
      el("p", { class: "notice" }, `The map and the list have the worst ${listed}. The figures count them all.`),
    table(["Along", "Across", "Class", "Length × width", "Points", "Review"], rows),
    shown.length < report.defects.length && el("button", { onclick: showAll }, `List all ${listed}`),
    shown.some((defect) => defect.points < defect.points_alone) &&
      el("p", {}, el("small", {}, "* It shares a yard with other defects, and a yard scores at most 4.")),
  ];
}

function drawEarlierGrade({ grade, earlier_grade: earlier }) {
  if (!earlier || (earlier.verdict === grade.verdict && earlier.points === grade.points)) return null;
  const was = `${VERDICTS[earlier.verdict][1]}, with ${count(earlier.points, "point")}`;
  return el("p", { class: "notice" }, `Before the console was upgraded, this roll's grade was ${was}.`);
}

function rollSheets(report, limit, showAll) {
  const { grade, rules } = report;
  const classes = report.by_class.map(([name, value]) => `${name} ${number(value)}`).join(" · ");
  return [
    drawVerdict(report),
    drawEarlierGrade(report),
    drawFacts(report),
    classes && el("p", {}, el("small", {}, "By class: "), classes),
    report.reach_mm > 0 && rollMap(report),
    drawGaps(report),
    grade.defects > 0 && drawDefects(report, limit, showAll),
    el(
      "footer",
      {},
      "Four-point system: a defect of up to 3, 6 or 9 inches scores 1, 2 or 3 points, and a longer one 4. ",
      `A hole scores ${HOLE_RULES[rules.holes]}. A defect that runs for over 9 inches is scored in each yard that `,
      "it enters. A yard scores at most 4. Grade = points × 3600 / (yards × width in inches). ",
      `Times are in the zone ${ZONE}.`,
    ),
  ];
}

function drawReport(report, limit, showAll) {
  const body = report.grade.objects ? batchSheets(report) : rollSheets(report, limit, showAll);
  const heading = [
    el("h1", {}, `${report.grade.objects ? "Batch" : "Roll"} ${report.name}`),
    el("span", {}, `Inspection report · station ${report.station}`),
  ];
  return [el("div", { class: "running-head" }, el("header", {}, heading)), el("div", { class: "sheets" }, body)];
}

export function reportView({ params, signal }) {
  const row = params.row ?? "";
  const sheet = el("article", { class: "card report" });
  let [report, limit] = [null, FIRST_ROWS];
  const regrade = () =>
    askForRules("Rules for this roll", report.rules, "Other rolls keep their own rules.", (rules) =>
      post(`rolls/${row}/rules`, rules).then(take),
    );
  const rules = el("button", { onclick: regrade }, "Rules");
  const tools = el(
    "div",
    { class: "tools", hidden: true },
    el("a", { class: "button", href: `#review?${query({ roll: row })}` }, "Review its alarms"),
    el("a", { class: "button", href: `api/events.csv?${query({ roll: row, bom: true, zone: ZONE })}` }, "Export CSV"),
    rules,
    el("button", { class: "primary", onclick: () => print() }, "Print"),
  );

  function take(latest) {
    report = latest;
    tools.hidden = false;
    rules.hidden = !report.rules;
    redraw(sheet, [report, limit], () => drawReport(report, limit, showAll));
  }

  function showAll() {
    limit = Infinity;
    if (report) take(report);
  }

  const refuse = (message) => redraw(sheet, message, () => el("p", { class: "empty" }, message));
  if (/^\d{1,15}$/.test(row)) {
    poll(signal, () => get(`rolls/${row}`).then(take, (error) => isRefusal(error) && refuse(error.message)));
  } else refuse("This address names no roll. Choose one from the list.");
  addEventListener("beforeprint", showAll, { signal });
  return el(
    "div",
    { class: "page" },
    el("div", { class: "filters" }, el("a", { href: "#rolls" }, "← All rolls"), tools),
    sheet,
  );
}
