// Choosing a class by typing. The start of a name, or of a word in it, completes it; a new class is a choice of its own.

import { inTurn, setClass } from "./commands.js";
import { byId, make, nameTag } from "./dom.js";
import { store } from "./store.js";

const LISTED = 6;
const [input, list] = [byId("other-class"), byId("matches")];
let [options, active] = [[], 0];

export const plain = (text) => text.normalize("NFC").replace(/[\s_]+/g, " ").trim().toLowerCase();

function optionsFor(text) {
  const typed = plain(text);
  if (!typed) return [];
  const having = (test) => store.classes.filter((name) => test(plain(name)));
  const exact = having((name) => name === typed);
  const starting = having((name) => name !== typed && name.startsWith(typed));
  const inside = (name) => name.includes(typed) && !name.startsWith(typed);
  const byWord = having((name) => inside(name) && name.includes(` ${typed}`));
  const holding = having((name) => inside(name) && !name.includes(` ${typed}`));
  const known = (names) => names.slice(0, LISTED).map((name) => ({ name }));
  return [...known([...exact, ...starting, ...byWord]), ...(exact.length ? [] : [{ name: text.trim(), isNew: true }]), ...known(holding)];
}

function draw() {
  const item = ({ name, isNew }, place) => {
    const properties = { role: "option", id: `match-${place}`, ariaSelected: place === active };
    const onpointerdown = (event) => (event.preventDefault(), choose(place));
    return make("li", { ...properties, onpointerdown }, isNew && make("span", { className: "hint" }, "New:"), nameTag(name));
  };
  list.replaceChildren(...options.map(item));
  list.hidden = !options.length;
  input.ariaExpanded = !list.hidden;
  input.setAttribute("aria-activedescendant", list.hidden ? "" : `match-${active}`);
}

function choose(place) {
  const chosen = options[place];
  byId("grid").focus();
  if (chosen) inTurn(() => setClass(chosen.name, chosen.isNew));
}

input.oninput = () => {
  [options, active] = [optionsFor(input.value), 0];
  draw();
};
input.onblur = () => {
  [input.value, options] = ["", []];
  draw();
};
input.onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.isComposing) return;
  if (event.key === "Enter") choose(active);
  else if (event.key === "Escape") choose(-1);
  else if (step) active = Math.max(0, Math.min(active + step, options.length - 1));
  else return;
  event.preventDefault();
  draw();
};
