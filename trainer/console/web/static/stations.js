// A card for each station, with its cameras and its roll.

import { post, query } from "./api.js";
import { ask, badge, el, explained, field, forget, options, problemLine, redraw, show, table, toast } from "./dom.js";
import { metres, number, percent, sentence } from "./words.js";

const WIDTH_SLACK_MM = 1;
const TONES = { online: "good", ok: "good", starting: "warn", stopped: "warn", finished: "plain", unknown: "warn" };
const WORDS = {
  ok: "Inspecting",
  stopped: "Stopped",
  unknown: "State unknown",
  black: "Black picture",
  no_model: "No model",
};

const state = (name) => badge(TONES[name] ?? "bad", WORDS[name] ?? sentence(name));

const recipeChoices = ({ recipe, recipes }, none) => [
  ...(recipe ? [] : [["", none]]),
  ...recipes.map((name) => [name, name]),
];

/** The change takes a press of its own, so that a slip of the wheel or of a key does not change the product. */
function drawRecipe(station, problem) {
  if (!station.recipes.length) return null;
  const onchange = () => (use.hidden = choice.value === (station.recipe ?? ""));
  const disabled = station.status !== "online";
  const choice = el("select", { disabled, onchange }, options(recipeChoices(station, "None"), station.recipe));
  const onclick = explained(problem, async () => {
    const recipe = choice.value;
    try {
      use.disabled = true;
      await post("recipe", { station: station.name, recipe });
      forget(choice.closest(".recipe"));
      toast(`Station ${station.name} now uses recipe ${recipe}.`);
    } catch (error) {
      choice.value = station.recipe ?? "";
      throw error;
    } finally {
      [use.disabled, use.hidden] = [false, true];
    }
  });
  const use = el("button", { class: "primary", hidden: true, onclick }, "Change");
  return [field("Recipe", choice), use, problem];
}

function startRoll(station) {
  const body = [
    station.roll && el("p", {}, `This ends roll ${station.roll.name}.`),
    field("Roll or batch", el("input", { name: "roll", required: true, maxlength: 128, autocomplete: "off" })),
    station.recipes.length > 0 &&
      field(
        "Recipe",
        el("select", { name: "recipe" }, options(recipeChoices(station, "Leave it as it is"), station.recipe)),
      ),
    field(
      "Width in mm, if it is less than the cameras see",
      el("input", { name: "width", type: "number", min: 1, step: "any" }),
    ),
  ];
  ask(`Start a roll on ${station.name}`, body, "Start", async ({ roll, width, recipe }) => {
    const command = {
      action: "start",
      roll: roll.trim() || roll,
      width_mm: width ? +width : null,
      recipe: recipe || null,
    };
    const started = await post("rolls", { station: station.name, command });
    if (started.width_mm > started.inspected_width_mm + WIDTH_SLACK_MM) {
      const seen = number(started.inspected_width_mm);
      toast(`Roll ${started.roll} has started, but cannot pass: the cameras inspect only ${seen} mm of it.`, "bad");
    } else toast(`Roll ${started.roll} has started.`);
  });
}

function endRoll({ name, roll }) {
  ask(`End roll ${roll.name}?`, el("p", {}, "It is then graded, and cannot be resumed."), "End", async () => {
    await post("rolls", { station: name, command: { action: "end", roll: roll.name } });
    location.hash = roll.row ? `#roll?row=${roll.row}` : "#rolls";
  });
}

function figure(value, title, tone = "") {
  return el("div", { class: tone }, el("b", {}, value), el("span", {}, title));
}

function drawObjects({ per_minute, good_share, not_inspected, classes }) {
  const meanSize = ({ mean_size_mm: mm, mean_size_px: px }) =>
    mm == null ? `${number(px)} px` : `${number(mm, 1)} mm`;
  const cells = ([name, each]) => [
    name === "not_inspected" ? "not inspected" : name,
    number(each.count),
    meanSize(each),
  ];
  return [
    el(
      "div",
      { class: "figures" },
      figure(number(per_minute), "objects/min"),
      figure(good_share == null ? "–" : percent(good_share), "yield"),
      figure(number(not_inspected), "objects not inspected", not_inspected ? "bad-text" : ""),
    ),
    Object.keys(classes).length > 0 && table(["Class", "Objects", "Mean size"], Object.entries(classes).map(cells)),
  ];
}

function drawCamera(camera) {
  const { rates } = camera;
  // Belt that went by while no frames came is in no count of frames.
  const unseen = camera.not_inspected_mm ? metres(camera.not_inspected_mm) : number(camera.not_inspected);
  const latency = rates?.latency_p50_ms == null ? "" : ` · ${number(rates.latency_p50_ms)} ms to a verdict`;
  return el(
    "div",
    { class: "camera" },
    el("div", { class: "row" }, el("strong", {}, camera.name), state(camera.state)),
    el(
      "div",
      { class: "figures" },
      figure(rates ? number(rates.inspected_per_s, 1) : "–", "frames/s"),
      figure(number(camera.inspected), "inspected"),
      figure(number(camera.defects), "defects"),
      figure(unseen, "not inspected", camera.not_inspected || camera.not_inspected_mm ? "bad-text" : ""),
    ),
    rates?.objects && drawObjects(rates.objects),
    camera.state === "no_model"
      ? el("a", { href: "#setup" }, "It inspects nothing. Set up a product.")
      : el("small", {}, "Model ", el("code", {}, camera.model?.slice(0, 8) ?? "unknown"), latency),
  );
}

function drawRoll(station) {
  const { roll } = station;
  const disabled = station.status !== "online";
  return [
    el("span", {}, roll ? ["Roll ", el("a", { href: roll.row && `#roll?row=${roll.row}` }, roll.name)] : "No roll"),
    roll && el("button", { disabled, onclick: () => endRoll(station) }, "End roll"),
    el("button", { disabled, onclick: () => startRoll(station) }, roll ? "Next roll" : "Start roll"),
  ];
}

const drawLinks = ({ name: station, cameras }) =>
  cameras.map((camera) =>
    el(
      "a",
      { href: `#threshold?${query({ station, camera })}` },
      cameras.length > 1 ? `False alarms of ${camera}` : "False alarms and threshold",
    ),
  );

function drawState(station) {
  return [
    el("div", { class: "row" }, el("h3", {}, station.name), state(station.status)),
    station.cameras.map(drawCamera),
    station.warnings.map((warning) => el("p", { class: "notice" }, warning)),
  ];
}

/** Returns the list, which follows the line. A card's buttons are drawn apart from its ever-changing figures. */
export function stationList(onLine) {
  const list = el("section", { class: "stations" });
  const cards = new Map();
  const none = el(
    "p",
    { class: "empty" },
    "No station has reported yet. Start one with ",
    el("code", {}, "beltsight run"),
    ".",
  );
  onLine(({ stations }) => {
    for (const station of stations) {
      if (!cards.has(station.name))
        cards.set(
          station.name,
          el("article", {}, el("div"), el("div", { class: "recipe" }), el("div", { class: "recipe" }), el("footer")),
        );
      const card = cards.get(station.name);
      card.className = `card station ${TONES[station.status] ?? "bad"}`;
      redraw(card.firstChild, station, drawState);
      redraw(
        card.children[2],
        { name: station.name, cameras: station.cameras.filter(({ model }) => model).map(({ name }) => name) },
        drawLinks,
      );
      const { name, status, roll, recipe, recipes } = station;
      redraw(card.children[1], { name, status, recipe, recipes }, (each) => drawRecipe(each, problemLine()));
      redraw(card.lastChild, { name, status, roll, recipe, recipes }, drawRoll);
    }
    const wanted = stations.length ? stations.map(({ name }) => cards.get(name)) : [none];
    if (wanted.length !== list.children.length || wanted.some((card, index) => card !== list.children[index])) {
      show(list, wanted);
    }
  });
  return list;
}
