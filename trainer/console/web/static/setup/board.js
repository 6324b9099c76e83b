// A picture that a box or a line can be dragged on. Places are in the frame's own pixels.

import { el, redraw, show, svg } from "../dom.js";

const SHAPES = {
  rect: ([x1, y1], [x2, y2]) =>
    svg("rect", { x: Math.min(x1, x2), y: Math.min(y1, y2), width: Math.abs(x2 - x1), height: Math.abs(y2 - y1) }),
  line: ([x1, y1], [x2, y2]) => svg("line", { x1, y1, x2, y2 }),
};

export function drawingBoard() {
  const [canvas, region, draft] = [
    el("canvas", { role: "img", "aria-label": "The camera's picture" }),
    svg("g"),
    svg("g"),
  ];
  let [size, wanted, from] = [null, null, null];

  function placeOf({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(overlay.getScreenCTM().inverse());
    return [x, y].map((value, axis) => Math.round(Math.min(Math.max(value, 0), size[axis])));
  }

  function onpointerdown(event) {
    if (!wanted) return;
    from = placeOf(event);
    overlay.setPointerCapture(event.pointerId);
  }

  function onpointerup(event) {
    if (!from) return;
    const [start, { done }] = [from, wanted];
    [from, wanted] = [null, null];
    element.classList.remove("drawing");
    show(draft);
    done(start, placeOf(event));
  }

  const onpointermove = (event) => from && show(draft, SHAPES[wanted.shape](from, placeOf(event)));
  const overlay = svg("svg", { onpointerdown, onpointermove, onpointerup }, region, draft);
  const element = el("div", { class: "board", hidden: true }, canvas, overlay);
  return {
    element,
    hasPicture: () => size !== null,
    isInSight: () => element.getBoundingClientRect().bottom > 0,
    show(picture, width, height) {
      size = [width, height];
      Object.assign(canvas, { width: picture.width, height: picture.height }).getContext("2d").drawImage(picture, 0, 0);
      picture.close();
      overlay.setAttribute("viewBox", `0 0 ${width} ${height}`);
      element.hidden = false;
    },
    mark: (box) => redraw(region, box, () => box && SHAPES.rect(box, [box[0] + box[2], box[1] + box[3]])),
    /** Call `done` with both ends of the next drag. */
    expect(shape, done) {
      wanted = { shape, done };
      element.classList.add("drawing");
      element.scrollIntoView({ block: "nearest" });
    },
  };
}
