// The live picture with its meters, the region, and the scale.

import { getMetered, poll } from "../api.js";
import { ask, badge, el, explained, field, options, problemLine, redraw, show } from "../dom.js";
import { number, percent } from "../words.js";
import { drawingBoard } from "./board.js";

const STALE_S = 5;
const SHORTEST_RULER = 20;
const EXPOSURES = {
  good: ["good", "Good", ""],
  bright: ["bad", "Too bright", "Shorten the exposure, or close the aperture."],
  dark: ["warn", "Dark", "Add light, or lengthen the exposure."],
};
const DIRECTIONS = [["", "Not set"], ...["down", "up", "left", "right"].map((way) => [way, way])];

const keyOf = (station, camera) => (station ? JSON.stringify([station, camera]) : "");

export const cameraChoices = (stations) => [
  ["", "None: I will upload photos or videos"],
  ...stations.flatMap(({ name, cameras }) => cameras.map((each) => [keyOf(name, each.name), `${name} / ${each.name}`])),
];

export function chosenCamera(key) {
  const [station, camera] = key ? JSON.parse(key) : [null, null];
  return { station, camera };
}

function drawMeters({ focus, best, exposure, brightest, burnt_out, width, height, age_s }) {
  const [tone, word, advice] = EXPOSURES[exposure];
  const title = (name, value) => el("div", { class: "row" }, el("strong", {}, name), value);
  return [
    title("Focus", el("span", {}, number(focus, 1), el("small", {}, ` · best so far ${number(best, 1)}`))),
    el("meter", { value: focus, max: best || 1, "aria-label": "Focus" }),
    el("small", {}, "Stop the product, and turn the lens until this is at its highest."),
    title("Exposure", badge(tone, word)),
    el("meter", { value: brightest, low: 0.25, high: 0.98, optimum: 0.7, "aria-label": "Exposure" }),
    el("small", {}, `Highlights at ${percent(brightest)} of white, and ${percent(burnt_out)} burnt out. ${advice}`),
    el("small", {}, `${width} × ${height} pixels`),
    age_s > STALE_S &&
      el("p", { class: "notice" }, `This frame is ${number(age_s)} s old. The camera has given no newer.`),
  ];
}

export function cameraStep(setup) {
  const board = drawingBoard();
  const [problem, missing] = [problemLine(), el("p", { class: "notice", hidden: true })];
  const [meters, facts, hint] = [
    el("div", { class: "meters" }),
    el("p"),
    el("p", { class: "notice done", hidden: true }),
  ];
  const save = explained(problem, setup.change);
  let [stations, best] = [[], 0];

  const camera = el("select", { onchange: () => ((best = 0), save(chosenCamera(camera.value))) });
  const direction = el("select", { onchange: () => save({ direction: direction.value || null }) }, options(DIRECTIONS));
  const speed = el("input", {
    type: "number",
    min: 0,
    step: "any",
    onchange: () => save({ speed_m_per_min: +speed.value || null }),
  });

  function drag(shape, instruction, done) {
    show(hint, instruction).hidden = false;
    board.expect(shape, (from, to) => ((hint.hidden = true), done(from, to)));
  }

  const drawRegion = () =>
    drag("rect", "Drag a box around what is to be inspected. Leave rollers and edges out.", (from, to) => {
      const sides = [0, 1].map((axis) => Math.abs(to[axis] - from[axis]));
      best = 0;
      save({ region: [Math.min(from[0], to[0]), Math.min(from[1], to[1]), ...sides] });
    });

  const measure = () =>
    drag("line", "Lay a ruler on the product, and drag along as much of it as you can.", (from, to) => {
      const pixels = Math.hypot(to[0] - from[0], to[1] - from[1]);
      if (pixels < SHORTEST_RULER) return show(problem, "That line is too short to give a scale. Draw a longer one.");
      const length = el("input", { name: "mm", type: "number", min: 0.01, step: "any", required: true });
      const body = [el("p", {}, `The line is ${number(pixels)} pixels long.`), field("Its true length in mm", length)];
      ask("Measure the scale", body, "Save", ({ mm }) => setup.change({ mm_per_pixel: +(mm / pixels).toPrecision(5) }));
    });

  const whole = el("button", { onclick: () => save({ region: null }) }, "Whole frame");
  const tools = [
    el("button", { onclick: drawRegion }, "Draw the region"),
    el("button", { onclick: measure }, "Measure the scale"),
  ];

  async function look() {
    if (document.hidden || (board.hasPicture() && !board.isInSight())) return;
    try {
      const [picture, found] = await getMetered(`${setup.path}/picture.jpg`);
      best = Math.max(best, found.focus);
      board.show(picture, found.width, found.height);
      show(meters, drawMeters({ ...found, best }));
      missing.hidden = true;
    } catch (error) {
      show(missing, error.message).hidden = false;
      show(meters);
    }
    board.element.classList.toggle("stale", !missing.hidden);
    tools.forEach((tool) => (tool.disabled = !board.hasPicture()));
  }

  function draw({ product }) {
    const [choices, own] = [cameraChoices(stations), keyOf(product.station, product.camera)];
    if (!choices.some(([key]) => key === own)) choices.push([own, `${product.station} / ${product.camera}`]);
    redraw(camera, [choices, own], () => options(choices, own));
    if (document.activeElement !== speed) speed.value = product.speed_m_per_min ?? "";
    if (document.activeElement !== direction) direction.value = product.direction ?? "";
    const { region, mm_per_pixel: scale } = product;
    board.mark(region);
    whole.hidden = !region;
    facts.textContent = [
      region ? `Region: ${region[2]} × ${region[3]} pixels.` : "Region: the whole frame.",
      scale ? `Scale: ${+scale.toPrecision(4)} mm a pixel.` : "Scale: as the station has it.",
    ].join(" ");
  }

  setup.onLine((line) => (stations = line.stations));
  poll(setup.signal, look);
  const side = [
    field("Camera", camera),
    meters,
    el("div", { class: "buttons" }, tools, whole),
    facts,
    el("div", { class: "pair" }, field("Speed in m/min", speed), field("The product moves", direction)),
    problem,
  ];
  return {
    element: el("div", { class: "aim" }, el("div", {}, missing, board.element, hint), el("div", {}, side)),
    draw,
  };
}
