// The event under review: its heading, and its pictures.

import { el, show } from "./dom.js";
import { boxedImage, isOfAnObject, preview, reviewBadge, title } from "./picture.js";
import { metres, number, size, source, when } from "./words.js";

const WIDE = 1.8;

/** The preview at once, and the whole frame beside it if the station still has it. */
export function drawPictures(event) {
  const caption = el("figcaption", {}, "Asking the station for the whole frame…");
  const whole = el("figure", { class: "whole" }, el("div", { class: "picture none" }), caption);
  const image = new Image();
  image.onload = () => {
    const view = (isOfAnObject(event) && event.message.picture_box) || [0, 0, image.naturalWidth, image.naturalHeight];
    const picture = boxedImage(image.src, view, event.message.regions);
    whole.classList.toggle("wide", view[2] > WIDE * view[3]);
    show(
      whole,
      el("a", { href: image.src, target: "_blank", title: "Open it at full size" }, picture),
      show(caption, `${isOfAnObject(event) ? "The object" : "The whole frame"}, as the model saw it`),
    );
  };
  image.onerror = () => show(caption, "The station is away, or no longer has the whole frame.");
  image.src = `api/events/${event.row}/frame.png`;
  return [
    whole,
    el(
      "figure",
      {},
      preview(event, false),
      el("figcaption", {}, event.message.regions.length ? "Close-up" : "Preview"),
    ),
  ];
}

export function drawHeading(event) {
  const { message } = event;
  const facts = [
    source(event),
    when(event.time_ms),
    `score ${number(message.score, 1)}${event.kind === "sample" ? `, alarm above ${number(message.threshold, 1)}` : ""}`,
    message.roll && `roll ${message.roll}`,
    event.along_mm != null && `${metres(event.along_mm)} along`,
    event.length_mm != null && size(event),
  ];
  return [
    el("div", { class: "row" }, el("h2", {}, title(event)), reviewBadge(event)),
    el("small", {}, facts.filter(Boolean).join(" · ")),
  ];
}
