// A roll seen from above: along it from left to right, across it from top to bottom.

import { el, svg } from "./dom.js";
import { MM_PER_YARD, count, metres, number, size } from "./words.js";

const [WIDTH, HEIGHT, LEFT, TOP, RIGHT, BOTTOM] = [1000, 170, 78, 26, 22, 26];
const MIN_MARK = 9;
const MOST_MARKS = 300;

/** Round numbers from 0 to `end`, about ten of them. */
function ticks(end) {
  const power = 10 ** Math.floor(Math.log10(end / 10));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((candidate) => end / candidate <= 12);
  return Array.from({ length: Math.floor(end / step) + 1 }, (_, index) => +(index * step).toPrecision(6));
}

export function rollMap(report) {
  const placed = report.defects.filter(({ points }) => points != null);
  const length = Math.max(report.reach_mm, 1000);
  const near = Math.min(0, ...placed.map((defect) => defect.across_mm));
  const far = Math.max(report.width_mm ?? 1, ...placed.map((defect) => defect.across_mm + defect.width_mm));
  const x = (mm) => LEFT + (Math.max(mm, 0) / length) * (WIDTH - LEFT - RIGHT);
  const y = (mm) => TOP + ((mm - near) / (far - near)) * HEIGHT;
  const band = (style, from, to) =>
    svg("rect", { class: style, x: x(from), y: TOP, width: Math.max(x(to) - x(from), 3), height: HEIGHT });
  const text = (left, top, anchor, words) => svg("text", { x: left, y: top, "text-anchor": anchor }, words);

  const shade = (defect) => Math.min(defect.points_alone, 4);

  function boxOf(defect, least) {
    const [left, right] = [x(defect.along_mm), x(defect.along_mm + defect.length_mm)];
    const [top, bottom] = [y(defect.across_mm), y(defect.across_mm + defect.width_mm)];
    const [width, height] = [Math.max(right - left, least), Math.max(bottom - top, least)];
    return { x: (left + right - width) / 2, y: (top + bottom - height) / 2, width, height, rx: 3 };
  }

  /** Too many to read or click: small boxes, in one path for each shade. */
  function speckle(points) {
    const boxes = placed.filter((defect) => shade(defect) === points).map((defect) => boxOf(defect, 2));
    const d = boxes.map((box) => `M${box.x} ${box.y}h${box.width}v${box.height}h${-box.width}z`).join("");
    return svg("path", { class: `points-${points}`, d });
  }

  function mark(defect) {
    const box = boxOf(defect, MIN_MARK + 1.5 * shade(defect));
    const tip = `${defect.labels.join(", ")}, ${size(defect)} at ${metres(defect.along_mm)}: ${count(defect.points, "point")}`;
    return svg(
      "a",
      { class: `mark points-${shade(defect)}`, href: `#review?review=any&roll=${report.row}&row=${defect.row}` },
      svg("title", {}, tip),
      svg("rect", box),
      text(box.x + box.width / 2, box.y + box.height / 2 + 3.2, "middle", defect.points),
    );
  }

  const hatch = svg(
    "pattern",
    { id: "hatch", width: 7, height: 7, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" },
    svg("rect", { width: 7, height: 7, fill: "#fde7e5" }),
    svg("rect", { width: 2.5, height: 7, fill: "#c62a22" }),
  );
  const map = svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${TOP + HEIGHT + BOTTOM}`, role: "group", "aria-label": "Map of the roll" },
    svg("defs", {}, hatch),
    band("cloth", 0, report.length_mm ?? length),
    ticks(length / 1000).map((m) => [
      svg("line", { x1: x(m * 1000), x2: x(m * 1000), y1: TOP, y2: TOP + HEIGHT + 5 }),
      text(x(m * 1000), TOP + HEIGHT + 19, "middle", `${m} m`),
    ]),
    ticks(length / MM_PER_YARD).map((yd) => [
      svg("line", { x1: x(yd * MM_PER_YARD), x2: x(yd * MM_PER_YARD), y1: TOP - 5, y2: TOP }),
      text(x(yd * MM_PER_YARD), TOP - 10, "middle", `${yd} yd`),
    ]),
    text(LEFT - 8, TOP + 10, "end", `${number(near)} mm`),
    text(LEFT - 8, TOP + HEIGHT, "end", `${number(far)} mm`),
    report.stretches.map(([from, to]) => band("uninspected", from, to)),
    placed.length > MOST_MARKS ? [1, 2, 3, 4].map(speckle) : placed.map(mark),
  );
  const key = (style, words) => el("span", {}, el("i", { class: style }), words);
  const keys = [
    [1, 2, 3, 4].map((points) => key(`points-${points}`, points < 4 ? count(points, "point") : "4 or more")),
    key("uninspected", "not inspected"),
  ];
  return el("figure", { class: "map" }, map, el("figcaption", {}, keys));
}
