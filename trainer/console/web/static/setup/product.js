// One product's set-up, step by step. The console holds all of it, so a reload or another browser shows the same.

import { get, isRefusal, poll, post } from "../api.js";
import { ask, el, show } from "../dom.js";
import { cameraStep } from "./camera.js";
import { labelsStep } from "./labels.js";
import { lineStep } from "./line.js";
import { photosStep } from "./photos.js";
import { rulesStep } from "./rules.js";
import { trainingStep } from "./training.js";

export const KINDS = {
  surface: "A surface, such as cloth or strip",
  part: "A part, one to a frame",
  objects: "Loose objects, such as lumps or screws",
};

const STEPS = [
  ["Aim the camera", cameraStep],
  ["Take photos", photosStep],
  ["Look at the most unusual", labelsStep],
  ["Train", trainingStep],
  ["Say what to do about a defect", rulesStep],
  ["Put it on the line", lineStep],
];

/** Each step gets `setup`, and returns its `element`, and `draw`, which takes the product's latest overview. */
export function productView({ params, signal, onLine }) {
  const path = `products/${encodeURIComponent(params.row)}`;
  const [heading, kind, body] = [el("h2"), el("small"), el("div", { class: "steps", hidden: true })];
  let [asked, saving] = [0, Promise.resolve()];
  const setup = {
    path,
    signal,
    onLine,
    state: null,
    async refresh() {
      const turn = ++asked;
      const state = await get(path);
      if (turn !== asked) return;
      setup.state = state;
      [heading.textContent, kind.textContent] = [state.product.name, KINDS[state.product.kind]];
      body.hidden = false;
      steps.forEach((step) => step.draw(state));
    },
    /** One after the other, each over the settings as the console has them. */
    change(settings) {
      const save = async () => post(path, { ...(await get(path)).product, ...settings });
      saving = saving.then(save, save);
      return saving.then(setup.refresh);
    },
    async start(action, values = {}) {
      await saving.catch(() => {});
      await post(`${path}/${action}`, { ...values, wait: false });
      await setup.refresh();
    },
  };
  const steps = STEPS.map(([, step]) => step(setup));
  const card = ([title], index) =>
    el(
      "section",
      { class: "card" },
      el("h3", {}, el("span", { class: "ordinal" }, index + 1), title),
      steps[index].element,
    );
  show(body, STEPS.map(card));

  function refused(error) {
    if (!isRefusal(error)) return;
    body.hidden = false;
    show(body, el("p", { class: "empty" }, "There is no such product. Choose one from the list."));
  }
  poll(signal, () => setup.refresh().catch(refused));

  const warning = el("p", {}, "Its photos and labels are deleted. Stations keep their recipes and models.");
  const remove = () =>
    ask(`Delete ${heading.textContent}?`, warning, "Delete", async () => {
      await post(`${path}/remove`, {});
      location.hash = "#setup";
    });
  const tools = el(
    "div",
    { class: "tools" },
    el("a", { href: "#setup" }, "All products"),
    el("button", { onclick: remove }, "Delete…"),
  );
  return el("div", { class: "page" }, el("div", { class: "filters" }, el("div", {}, heading, kind), tools), body);
}
