// The panel about the selection, with the buttons that label it.

import { accept, setClass, unlabel } from "./commands.js";
import { byId, counted, make, nameTag, percent, redraw, show, thumbnail } from "./dom.js";
import { listing } from "./listing.js";
import { get } from "./requests.js";
import { store } from "./store.js";
import { hasClass } from "./views.js";

const SETTLING_MS = 80; // so that photos which only fly past are not asked about
const DIGITS = 9;
let [asked, timer] = ["", 0];

function verdict(id, count) {
  const [label, guess] = [listing.book.get(id), listing.guess(id)];
  if (count !== 1) return `${counted(count, "photo")} selected`;
  if (!store.photo(id).readable) return "Could not be read";
  if (label) return `You said: ${store.inWords(label.names)}`;
  if (guess?.unknown) return store.state.job === "good" ? "Unlike the good examples" : "Looks like none of the classes";
  return guess ? `Labelled ${store.inWords(guess.names)}` : "No label yet";
}

async function explain(id, basis) {
  const { path = "", error, ranked = [], nearest = [] } = await get("photo", { id }).catch(() => ({}));
  if (basis !== asked) return;
  const name = path.split(/[\\/]/).pop();
  const below = path.startsWith(store.folder?.path) ? path.slice(store.folder.path.length + 1) : name;
  for (const place of ["path", "viewer-path"]) Object.assign(byId(place), { textContent: below, title: path });
  show("error", error);
  const bar = ([each, share]) =>
    make("li", {}, nameTag(each), make("progress", { value: share, ariaHidden: true }), make("span", { className: "count" }, percent(share)));
  byId("ranked").replaceChildren(...ranked.map(bar));
  redraw(byId("nearest"), nearest, () => nearest.map((each) => thumbnail(each)));
}

function choice(name, key, pressed) {
  const onclick = () => (setClass(name), byId("grid").focus());
  return make("button", { onclick, ariaPressed: pressed }, make("kbd", {}, key), nameTag(name ?? store.state.none));
}

function draw() {
  const ids = [...listing.grid.selected];
  const id = ids.length === 1 ? ids[0] : listing.grid.current;
  byId("detail").hidden = !ids.length;
  if (!ids.length) return;
  const shown = ids.slice(0, 9).filter((each) => store.photo(each).readable);
  redraw(byId("picture"), shown, () => shown.map((each) => thumbnail(each, ids.length > 1 ? 256 : 640)));
  byId("picture").classList.toggle("many", ids.length > 1);
  show("verdict", verdict(id, ids.length));
  byId("reasons").hidden = ids.length > 1 || listing.hidesGuesses;
  byId("path").hidden = ids.length > 1;
  byId("accept").hidden = !ids.some((each) => listing.names(each) && !listing.book.get(each)?.whole);
  byId("forget").hidden = listing.book !== store.labels || !ids.some((each) => store.labels.get(each));

  const choices = [...store.classes.slice(0, DIGITS).map((name, place) => [name, String(place + 1)]), [null, "0"]];
  const states = choices.map(([name, key]) => [name, key, ids.every((each) => hasClass(listing.names(each), name))]);
  redraw(byId("choices"), [states, store.state.none], () => (store.classes.length ? states.map((each) => choice(...each)) : []));

  const basis = JSON.stringify([id, store.photo(id).guess, store.state.verdict]);
  if (basis === asked) return;
  if (!asked.includes(id)) for (const place of ["path", "viewer-path", "error", "ranked"]) byId(place).replaceChildren();
  asked = basis;
  clearTimeout(timer);
  timer = setTimeout(explain, SETTLING_MS, id, basis);
}

byId("picture").onclick = () => store.announce("enlarge");
byId("accept").onclick = () => (accept(), byId("grid").focus());
byId("forget").onclick = () => (unlabel(), byId("grid").focus());
store.on("selection", draw);
