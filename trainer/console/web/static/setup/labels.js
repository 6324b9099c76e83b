// The most unusual photos or objects first, for a person to label.

import { get, post } from "../api.js";
import { ask, badge, el, field, options, redraw, redrawEach } from "../dom.js";
import { boxedImage } from "../picture.js";
import { count, number } from "../words.js";
import { jobLine } from "./jobs.js";

const PAGE = 20;
// No class has a ; in its name.
const [OPEN, NEW, OUT] = [";open", ";new", ";out"];

export function labelsStep(setup) {
  const job = jobLine(setup, "sort");
  const [grid, summary, pages] = [el("div", { class: "feed items" }), el("p"), el("div", { class: "buttons" })];
  const sort = el("button", { onclick: job.act(() => setup.start("sort")) }, "Sort, most unusual first");
  let [page, asked] = [0, 0];
  const label = (rows, name) => post("items/label", { rows, label: name }).then(setup.refresh);

  function drawItem({ item, classes }) {
    const value = item.left_out ? OUT : item.seen || item.label ? (item.label ?? "good") : OPEN;
    const choices = [
      ...(value === OPEN ? [[OPEN, "Not looked at"]] : []),
      ...["good", ...classes].map((name) => [name, name]),
      [NEW, "A new class of defect…"],
      [OUT, "Leave it out"],
    ];
    const onchange = job.act(async ({ target }) => {
      const chosen = target.value;
      target.value = value;
      if (chosen !== NEW) return label([item.row], chosen === OUT ? null : chosen);
      const name = el("input", { name: "name", required: true, maxlength: 64, autocomplete: "off" });
      ask("A new class of defect", field("Class", name), "Label", (typed) => label([item.row], typed.name));
    });
    const marks = item.marks.map((box) => ({ box, label: "" }));
    const tone = value === OPEN ? "" : value === OUT ? "out" : value === "good" ? "good" : "bad";
    return el(
      "div",
      { class: `card event ${tone}` },
      el(
        "a",
        { href: `api/items/${item.row}/photo.jpg`, target: "_blank", title: "Open the whole photo" },
        boxedImage(`api/items/${item.row}/thumbnail.jpg`, item.view, marks),
      ),
      !!item.set_aside && !item.seen && badge("warn", "Set aside"),
      el(
        "div",
        { class: "row" },
        el("small", {}, item.name),
        el("small", { title: "How unusual it is" }, item.score != null && number(item.score, 1)),
      ),
      el("select", { "aria-label": `Class of ${item.name}`, onchange }, options(choices, value)),
    );
  }

  function drawPages([rows, total, at]) {
    const turn = (by) => () => ((page += by), setup.refresh());
    return [
      rows.length > 0 &&
        el("button", { onclick: job.act(() => label(rows, "good")) }, "The rest on this page are good"),
      at > 0 && el("button", { onclick: turn(-1) }, "More unusual"),
      (at + 1) * PAGE < total && el("button", { onclick: turn(1) }, "Less unusual"),
      total > PAGE &&
        el("small", {}, `${number(at * PAGE + 1)} to ${number(Math.min((at + 1) * PAGE, total))} of ${number(total)}`),
    ];
  }

  function drawSummary({ photos, items }) {
    if (!items.total) return "There is nothing to look at yet.";
    const classes = items.classes.map(([name, total]) => `${name} ${number(total)}`);
    return [
      photos.unsorted
        ? `Not sorted yet: ${count(photos.unsorted, "photo")}. `
        : "Name each defect, until a page shows none. What you do not look at counts as good. ",
      el("b", {}, [...classes, ...(items.left_out ? [`left out ${number(items.left_out)}`] : [])].join(" · ")),
    ];
  }

  async function draw(state) {
    const { photos, items } = state;
    sort.disabled = !photos.product || !!state.job?.running;
    sort.className = photos.unsorted ? "primary" : "";
    job.draw(state);
    redraw(summary, { photos, items }, drawSummary);
    page = Math.max(0, Math.min(page, Math.ceil(items.total / PAGE) - 1));
    const turn = ++asked;
    const found = await get(`${setup.path}/items`, { page }).catch(() => null);
    if (!found || turn !== asked) return;
    const classes = items.classes.map(([name]) => name).filter((name) => name !== "good");
    redrawEach(
      grid,
      found.map((item) => ({ item, classes })),
      drawItem,
    );
    const open = found.filter((item) => !item.seen && !item.left_out && (item.label ?? "good") === "good");
    redraw(pages, [open.map(({ row }) => row), items.total, page], drawPages);
  }

  return { element: [el("div", { class: "row" }, summary, sort), job.element, grid, pages], draw };
}
