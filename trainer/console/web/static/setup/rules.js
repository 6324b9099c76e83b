// What the product's recipe does about a defect, by its class and size.

import { post } from "../api.js";
import { ask, el, field, options, redraw, show, table } from "../dom.js";

const ACTIONS = {
  ignore: "Ignore it",
  report: "Only report it",
  reject: "Report and reject it",
  stop: "Reject it and stop the line",
};
const ANY_CLASS = "Any class";

const classesOf = (labels = []) => labels.join(" or ") || ANY_CLASS;

function sizesOf({ min_size_mm: least, max_size_mm: most }) {
  if (least && most) return `${least} to ${most} mm`;
  return least ? `${least} mm or more` : most ? `Up to ${most} mm` : "Any size";
}

/** The controls of one rule. `read` gives the rule as they stand. */
function ruleRow(rule, classes) {
  const own = JSON.stringify(rule.labels ?? []);
  const choices = [...new Set(["[]", ...classes.map((name) => JSON.stringify([name])), own])];
  const labels = el("select", {}, options(choices.map((key) => [key, classesOf(JSON.parse(key))]), own));
  const [least, most] = [rule.min_size_mm, rule.max_size_mm].map((value) =>
    el("input", { type: "number", step: "any", class: "short", value }),
  );
  const action = el("select", {}, options(Object.entries(ACTIONS), rule.action));
  return {
    fields: [field("Class", labels), field("From mm", least), field("Up to mm", most), field("Action", action)],
    read(number) {
      const [min_size_mm, max_size_mm] = [least, most].map(({ value }) => (value === "" ? null : +value));
      if ([min_size_mm, max_size_mm].some((size) => size !== null && size <= 0))
        throw new Error(`Rule ${number} needs sizes above 0. Leave a size empty for no limit.`);
      if (max_size_mm && min_size_mm > max_size_mm)
        throw new Error(`Rule ${number} would never fit, because its first size is above its second.`);
      return { labels: JSON.parse(labels.value), min_size_mm, max_size_mm, action: action.value };
    },
  };
}

function editRules(setup) {
  const { rules, classes } = setup.state.rules;
  const [rows, list] = [rules.map((rule) => ruleRow(rule, classes)), el("ol", { class: "rule-rows" })];
  const button = (words, change, disabled = false) =>
    el("button", { type: "button", disabled, onclick: () => (change(), draw()) }, words);
  const drawRow = (row, at) =>
    el(
      "li",
      { class: "buttons" },
      el("b", {}, at + 1),
      row.fields,
      button("Move up", () => rows.splice(at - 1, 0, ...rows.splice(at, 1)), at === 0),
      button("Remove", () => rows.splice(at, 1)),
    );
  const draw = () => show(list, rows.map(drawRow));
  const body = [
    el("p", {}, "The first rule that fits a defect decides. A size is the defect's longer side."),
    draw(),
    el("div", {}, button("Add a rule", () => rows.push(ruleRow({ action: "report" }, classes)))),
  ];
  ask("Rules for defects", body, "Save", async () => {
    await post(`${setup.path}/rules`, { rules: rows.map((row, at) => row.read(at + 1)) });
    await setup.refresh();
  });
}

export function rulesStep(setup) {
  const list = el("div", { class: "outcome" });
  const cells = (rule) => [classesOf(rule.labels), sizesOf(rule), ACTIONS[rule.action]];
  const drawRules = (rules) => [
    rules.length > 0 && table(["Class", "Size", "Action"], rules.map(cells)),
    el("p", {}, rules.length ? "Any other defect" : "There are no rules, so every defect", " is reported and rejected."),
  ];
  const edit = el("button", { onclick: () => editRules(setup) }, "Edit the rules…");
  return {
    element: [list, el("div", { class: "buttons" }, edit)],
    draw: (state) => redraw(list, state.rules.rules, drawRules),
  };
}
