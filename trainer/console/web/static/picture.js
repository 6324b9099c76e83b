// An event's picture, with its boxes, and the words for what it is.

import { badge, el, svg } from "./dom.js";

const REVIEWS = { confirmed: ["plain", "Confirmed"], relabelled: ["plain", "Relabelled"], dismissed: ["good", "Dismissed"] };

/** `view` is the part of the frame that the image shows: x, y, width, height. */
export function boxedImage(href, view, regions) {
  const [x, y, width, height] = view;
  return svg(
    "svg",
    { class: "picture", viewBox: view.join(" "), role: "img", "aria-label": "The frame" },
    svg("image", { href, x, y, width, height, preserveAspectRatio: "none" }),
    regions.map(({ box, label }) =>
      svg("rect", { x: box[0], y: box[1], width: box[2], height: box[3] }, svg("title", {}, label)),
    ),
  );
}

export function preview(event) {
  if (!event.has_preview) return el("div", { class: "picture none" }, "No picture");
  const href = `api/events/${event.row}/preview.jpg`;
  const { picture_box: view, regions } = event.message;
  return view ? boxedImage(href, view, regions) : el("img", { class: "picture", src: href, alt: "The frame" });
}

export const title = (event) => event.labels.join(", ") || (event.kind === "sample" ? "passed narrowly" : "defect");

export function reviewBadge({ kind, review }) {
  if (!review) return null;
  if (kind === "sample") return review === "dismissed" ? badge("good", "Good") : badge("bad", "Missed");
  return badge(...REVIEWS[review]);
}
