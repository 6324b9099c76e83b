// The products that were set up, and the start of a new one.

import { get, poll, post } from "../api.js";
import { ask, badge, el, field, options, redraw, table } from "../dom.js";
import { number } from "../words.js";
import { cameraChoices, chosenCamera } from "./camera.js";
import { KINDS, productView } from "./product.js";

const NONE = "No product has been set up. It takes a camera or some photos, and a few minutes.";

function askForProduct(stations) {
  const cameras = cameraChoices(stations);
  const body = [
    field("Name", el("input", { name: "name", required: true, maxlength: 64, autocomplete: "off" })),
    el("small", {}, "The station's recipe gets this name too."),
    field("What the camera sees", el("select", { name: "kind" }, options(Object.entries(KINDS)))),
    field("Camera", el("select", { name: "camera" }, options(cameras, cameras[1]?.[0]))),
  ];
  ask("A new product", body, "Begin", async ({ name, kind, camera }) => {
    const { row } = await post("products", { name: name.trim(), kind, ...chosenCamera(camera) });
    location.hash = `#setup?row=${row}`;
  });
}

export function setupView(view) {
  if (view.params.row) return productView(view);
  let stations = [];
  const list = el("div", { class: "card rolls" });
  const stateOf = ({ name, station, model }) =>
    stations.some((each) => each.name === station && each.recipe === name)
      ? badge("good", "In use")
      : badge("plain", model ? "Trained" : "Not trained");
  const cells = (product) => [
    el("a", { href: `#setup?row=${product.row}` }, product.name),
    stateOf(product),
    KINDS[product.kind].split(",")[0],
    product.station ? `${product.station} / ${product.camera}` : "–",
    number(product.photos),
  ];
  const draw = ([products]) =>
    products.length
      ? table(["Product", "State", "Kind", "Camera", "Photos"], products.map(cells))
      : el("p", { class: "empty" }, NONE);
  view.onLine((line) => (stations = line.stations));
  poll(view.signal, async () => redraw(list, [await get("products"), stations.map(({ recipe }) => recipe)], draw));
  const add = el("button", { class: "primary", onclick: () => askForProduct(stations) }, "New product");
  return el(
    "div",
    { class: "page" },
    el("div", { class: "filters" }, el("h2", {}, "Products"), el("div", { class: "tools" }, add)),
    list,
  );
}
