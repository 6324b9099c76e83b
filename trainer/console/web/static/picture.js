// An event's picture, with its boxes, and the words for what it is.

import { badge, el, svg } from "./dom.js";

const REVIEWS = {
  confirmed: ["plain", "Confirmed"],
  relabelled: ["plain", "Relabelled"],
  dismissed: ["good", "Dismissed"],
};

/** `view` is the part of the frame that the image shows: x, y, width, height. */
export function boxedImage(href, view, regions, fit = "meet") {
  const [x, y, width, height] = view;
  return svg(
    "svg",
    {
      class: "picture",
      viewBox: view.join(" "),
      preserveAspectRatio: `xMidYMid ${fit}`,
      role: "img",
      "aria-label": "The frame",
    },
    svg("image", { href, x, y, width, height, preserveAspectRatio: "none" }),
    regions.map(({ box, label }) =>
      svg("rect", { x: box[0], y: box[1], width: box[2], height: box[3] }, svg("title", {}, label)),
    ),
  );
}

/** Whether a box stays in sight when the picture is cropped to fill its tile. */
function isCentred([x, y, width, height], view) {
  const reach = 0.4 * Math.min(view[2], view[3]);
  const [middleX, middleY] = [view[0] + view[2] / 2, view[1] + view[3] / 2];
  return Math.max(middleX - x, x + width - middleX, middleY - y, y + height - middleY) <= reach;
}

/** `mayCrop` lets it fill a tile that is about square. */
export function preview(event, mayCrop = true) {
  if (!event.has_preview) return el("div", { class: "picture none" }, "No picture");
  const href = `api/events/${event.row}/preview.jpg`;
  const { picture_box: view, regions } = event.message;
  if (!view) return el("img", { class: "picture", src: href, alt: "The frame" });
  return boxedImage(
    href,
    view,
    regions,
    mayCrop && !isOfAnObject(event) && regions.length && isCentred(regions[0].box, view) ? "slice" : "meet",
  );
}

/** Its pixels are then that object alone, cut out of the frame at `picture_box`. */
export const isOfAnObject = ({ message }) => Boolean(message.object || message.of_an_object);

export const title = (event) =>
  (event.labels.join(", ") || (event.kind === "sample" ? "near miss" : "defect")) +
  (event.message.shadow ? ", by the model in shadow" : "");

export function reviewBadge({ kind, review }) {
  if (!review) return null;
  if (kind === "sample") return review === "dismissed" ? badge("good", "Good") : badge("bad", "Missed");
  return badge(...REVIEWS[review]);
}
