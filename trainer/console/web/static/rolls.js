// The list of rolls, and the rules by which they are graded.

import { get, isRefusal, poll, post, query } from "./api.js";
import { ask, badge, el, field, options, redraw, show, table, toast } from "./dom.js";
import { metres, number, percent, when } from "./words.js";

const PAGE = 50;
const NO_ROLLS = "No rolls were found. Start one from a station's card, under Live.";

export const VERDICTS = {
  pass: ["good", "Pass"],
  fail: ["bad", "Fail"],
  incomplete: ["warn", "Incomplete"],
  ungraded: ["plain", "No grade"],
  counted: ["plain", "Counted"],
  running: ["plain", "Running"],
};

export const HOLE_RULES = {
  two_or_four: "2 points up to 1 inch, and 4 above",
  always_four: "4 points at any size",
  by_length: "by length, like any other defect",
};

/** Names with , or ; between them. A known class may have a comma in its own name. */
function namesIn(text, known) {
  const parts = (entry) => (known.includes(entry.trim()) ? entry : entry.split(/[,，、]/));
  return [
    ...new Set(
      text
        .split(/[;；]/)
        .flatMap(parts)
        .map((name) => name.trim()),
    ),
  ].filter(Boolean);
}

export async function askForRules(title, rules, note, save) {
  const known = (await get("live")).classes;
  const hint = el("small");
  function explain(text) {
    const isKnown = (name) => known.some((each) => each.toLowerCase() === name.toLowerCase());
    const strange = namesIn(text, known).filter((name) => !isKnown(name));
    show(hint, strange.length > 0 && `No defect has been called ${strange.join(" or ")} so far.`);
  }
  const typed = rules.hole_classes.join(rules.hole_classes.some((name) => name.includes(",")) ? "; " : ", ");
  explain(typed);
  const body = [
    el("p", {}, note),
    field(
      "Pass limit, in points per 100 square yards",
      el("input", { name: "limit", type: "number", min: 0, step: "any", required: true, value: rules.limit }),
    ),
    field("A hole scores", el("select", { name: "holes" }, options(Object.entries(HOLE_RULES), rules.holes))),
    field(
      "Classes that are holes, with commas between them",
      el("input", { name: "classes", value: typed, oninput: ({ target }) => explain(target.value) }),
    ),
    hint,
  ];
  ask(title, body, "Save", ({ limit, holes, classes }) =>
    save({ limit: +limit, holes, hole_classes: namesIn(classes, known) }),
  );
}

async function changeUsualRules() {
  await askForRules(
    "Rules for new rolls",
    await get("rules"),
    "Rolls that have begun keep their own rules.",
    async (rules) => {
      await post("rules", rules);
      toast("New rolls will be graded by these rules.");
    },
  );
}

function cells({ row, name, station, started_ms, length_mm, grade }) {
  return [
    el("a", { href: `#roll?row=${row}` }, name),
    badge(...VERDICTS[grade.verdict]),
    station,
    started_ms == null ? "–" : when(started_ms),
    length_mm == null ? "–" : metres(length_mm),
    grade.defects ?? "–",
    grade.gaps ? el("b", { class: "bad-text" }, grade.gaps) : (grade.gaps ?? "–"),
    grade.score == null ? "–" : `${grade.verdict === "incomplete" ? "at least " : ""}${number(grade.score, 2)}`,
    grade.objects?.good_share == null ? "–" : percent(grade.objects.good_share),
  ];
}

export function rollsView({ params, signal }) {
  const list = el("div", { class: "card rolls" });
  const heads = ["Roll", "Grade", "Station", "Started", "Length", "Defects", "Gaps", "Points per 100 sq yd", "Yield"];
  const page = (text, after) => el("a", { class: "button", href: `#rolls?${query({ ...params, after })}` }, text);
  const draw = (rolls) => [
    rolls.length
      ? table(heads, rolls.map(cells))
      : el(
          "p",
          { class: "empty" },
          params.search ? `No roll or station has "${params.search}" in its name.` : NO_ROLLS,
        ),
    el(
      "footer",
      { class: "more" },
      params.after && page("Newest", null),
      rolls.length === PAGE && page("Older", rolls.at(-1).row),
    ),
  ];
  const refused = (error) =>
    isRefusal(error) && redraw(list, error.message, (text) => el("p", { class: "empty" }, text));
  poll(signal, () => get("rolls", params).then((rolls) => redraw(list, rolls, draw), refused));
  const onchange = ({ target }) => (location.hash = `#rolls?${query({ search: target.value })}`);
  const search = field("Find a roll or a station", el("input", { type: "search", value: params.search, onchange }));
  const tools = el("div", { class: "tools" }, el("button", { onclick: changeUsualRules }, "Rules for new rolls"));
  return el("div", { class: "page" }, el("div", { class: "filters" }, search, tools), list);
}
