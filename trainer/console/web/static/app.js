// The page: which view shows, and the line's state, which every view keeps in sight.

import { clearAlarms, drawAlarms } from "./alarms.js";
import { get, poll, post } from "./api.js";
import { el, explained, field, problemLine, show, toast } from "./dom.js";
import { liveView } from "./live.js";
import { reportView } from "./report.js";
import { reviewView } from "./review.js";
import { rollsView } from "./rolls.js";
import { setupView } from "./setup/products.js";
import { thresholdView } from "./threshold.js";

const VIEWS = {
  live: liveView,
  review: reviewView,
  rolls: rollsView,
  roll: reportView,
  setup: setupView,
  threshold: thresholdView,
};
const NO_NAMES = { known_stations: [], classes: [], keys: [] };
const main = document.querySelector("main");
const polling = new AbortController();
const signOut = document.querySelector("#sign-out");
let line = null;
let view = null;

function route() {
  view?.leave.abort();
  const [path, search] = location.hash.slice(1).split("?");
  const name = Object.hasOwn(VIEWS, path) ? path : "live";
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("aria-current", link.hash.startsWith(`#${name}`) ? "page" : "false");
  }
  view = { leave: new AbortController(), listeners: [] };
  const { listeners, leave } = view;
  function onLine(listener) {
    listeners.push(listener);
    if (line) listener(line);
  }
  const params = Object.fromEntries(new URLSearchParams(search));
  show(main, VIEWS[name]({ params, signal: leave.signal, onLine }));
}

function askForToken() {
  polling.abort();
  view?.leave.abort();
  clearAlarms();
  signOut.hidden = true;
  document.querySelector("dialog")?.close();
  const problem = problemLine();
  const onsubmit = explained(problem, async (event) => {
    event.preventDefault();
    await post("sign-in", { token: event.target.token.value });
    location.reload();
  });
  const token = el("input", { name: "token", type: "password", required: true, autocomplete: "current-password" });
  const button = el("button", { class: "primary" }, "Sign in");
  show(
    main,
    el("form", { class: "card sign-in", onsubmit }, el("h2", {}, "Sign in"), field("Token", token), problem, button),
  );
  token.focus();
}

/** What was last known, with no station shown as well: nobody can tell any more. */
function unknownLine(problem) {
  const blind = (camera) => ({ ...camera, state: "unknown", rates: null });
  const last = line ?? { stations: [], gaps: [], losses: [], malformed: { count: 0 }, ...NO_NAMES };
  const stations = last.stations.map((each) => ({ ...each, status: "unknown", cameras: each.cameras.map(blind) }));
  return { ...last, stations, problem, away: true };
}

async function followLine() {
  try {
    line = await get("live");
  } catch (error) {
    if (error.status === 401) return askForToken();
    line = unknownLine(error.message);
  }
  drawAlarms(line);
  signOut.hidden = !line.has_token;
  if (view) view.listeners.forEach((listener) => listener(line));
  else route();
}

signOut.addEventListener("click", () => post("sign-out", {}).then(() => location.reload()));
addEventListener("hashchange", () => polling.signal.aborted || route());
addEventListener("unhandledrejection", (event) => toast(event.reason.message, "bad"));
poll(polling.signal, followLine);
