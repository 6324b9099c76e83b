// Building elements. Text only ever becomes a text node, so that no name can become markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return show(element, children);
}

export const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Replace an element's children. Those that are false, null or empty are left out. */
export function show(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const shown = new WeakMap();

/** Draw only when `data` has changed, so that polling does not take the focus or a selection away. */
export function redraw(element, data, draw) {
  const text = JSON.stringify(data);
  if (shown.get(element) !== text) show(element, draw(data));
  shown.set(element, text);
}

/** Have the next `redraw` draw the element, because its user has changed what it shows. */
export const forget = (element) => shown.delete(element);

/** Keep one child for each item, and leave alone those whose item has not changed, so that no click is lost. */
export function redrawEach(element, items, draw) {
  const old = new Map([...element.children].map((child) => [shown.get(child), child]));
  const children = items.map((item) => {
    const text = JSON.stringify(item);
    const child = old.get(text) ?? draw(item);
    old.delete(text);
    shown.set(child, text);
    return child;
  });
  old.forEach((child) => child.remove());
  children.forEach((child, index) => {
    if (element.children[index] !== child) element.insertBefore(child, element.children[index] ?? null);
  });
}

export const badge = (tone, text) => el("span", { class: `badge ${tone}` }, text);

export const field = (title, control) => el("label", { class: "field" }, el("span", {}, title), control);

export const options = (pairs, chosen) =>
  pairs.map(([value, text]) => el("option", { value, selected: value === chosen }, text));

export const table = (heads, rows) =>
  el(
    "table",
    {},
    el(
      "thead",
      {},
      el(
        "tr",
        {},
        heads.map((head) => el("th", {}, head)),
      ),
    ),
    el(
      "tbody",
      {},
      rows.map((cells) =>
        el(
          "tr",
          {},
          cells.map((cell) => el("td", {}, cell)),
        ),
      ),
    ),
  );

let toastTimer;

/** For news. A refusal goes beside its control, with `explained`. */
export function toast(message, tone = "good") {
  const element = show(document.querySelector("#toast"), message);
  element.className = tone;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => show(element), tone === "good" ? 4000 : 12000);
}

/** A place for a refusal. It takes no room while it is empty. */
export const problemLine = () => el("p", { class: "problem", role: "alert" });

/** Wrap what a control does, so that a refusal appears in `problem`. */
export const explained =
  (problem, work) =>
  async (...values) => {
    show(problem);
    try {
      await work(...values);
    } catch (error) {
      show(problem, error.message).scrollIntoView({ block: "nearest" });
    }
  };

/** A dialog that stays open, with what was typed, until `submit` succeeds. */
export function ask(title, body, verb, submit) {
  const problem = problemLine();
  const button = el("button", { class: "primary" }, verb);
  const cancel = el("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  async function onsubmit(event) {
    event.preventDefault();
    button.disabled = true;
    await explained(problem, async () => {
      await submit(Object.fromEntries(new FormData(event.target)));
      dialog.close();
    })();
    button.disabled = false;
  }
  const form = el("form", { onsubmit }, el("h2", {}, title), body, problem, el("footer", {}, cancel, button));
  const dialog = el("dialog", { onclose: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();
}
