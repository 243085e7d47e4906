// The list on screen: its view, its cards, and the person's place in it, which survives a reload.

import { byId, make, nameTag, percent, redraw, thumbnail } from "./dom.js";
import { Grid } from "./grid.js";
import { store } from "./store.js";
import { idsOf, sameView } from "./views.js";

const DOUBTFUL = 0.7;
const WORTH_A_SECOND = 0.95;
const TYPICAL = 8; // photos of a group that are selected for naming

export const listing = new (class {
  view = { kind: "all" };
  grid = new Grid(drawCard, () => this.#moved());
  #held = new Map();
  #basis = null;
  #touched = false;

  get book() {
    return this.view.kind === "audit" ? store.checks : store.labels;
  }

  get selected() {
    return [...this.grid.selected].filter((id) => store.photo(id).readable);
  }

  get hidesGuesses() {
    return ["audit", "group"].includes(this.view.kind);
  }

  // The guess as it is on screen.
  guess(id) {
    return this.hidesGuesses ? null : (this.#held.get(id) ?? store.photo(id).guess);
  }

  names(id) {
    return this.book.get(id)?.names ?? this.guess(id)?.names;
  }

  // A guess that the person may already have judged must not change before they accept it.
  holdGuessesInSight() {
    for (const id of this.grid.order.slice(...this.grid.inSight())) if (this.guess(id)) this.#held.set(id, this.guess(id));
  }

  // `first` are photos to list before the view's own.
  show(view, first = []) {
    [this.view, this.#touched] = [view, false];
    this.#held.clear();
    this.grid.replace([...new Set([...first, ...idsOf(view)])]);
    const open = this.grid.order.filter((id) => !this.book.get(id));
    if (view.kind === "group") this.grid.select(open.slice(0, TYPICAL));
    if (view.kind === "audit") this.grid.select(open.slice(0, 1));
    store.announce("draw");
  }

  // Select these photos, in the given view if it has them. Any that have not been read yet are listed at once.
  returnTo(ids, view = this.view) {
    if (!ids.length) return;
    if (!sameView(view, this.view) || !this.grid.select(ids)) {
      const [listed, known] = [new Set(idsOf(view)), ids.every((id) => store.photos.has(id))];
      if (ids.every((id) => listed.has(id))) this.show(view);
      else this.show({ kind: store.folder ? "all" : "examples" }, known ? [] : ids);
      this.grid.select(ids);
    }
    this.touch();
  }

  update() {
    const { kind, name } = this.view;
    const { ready, read, total, job, good, opening } = store.state;
    const basis = { opening, stage: `${ready} ${read === total}`, classes: JSON.stringify([job, good, store.classes]) };
    const before = this.#basis;
    this.#basis = basis;
    const isGone = kind === "audit" ? !store.sample.length : kind === "class" && name !== null && !store.classes.includes(name);
    if (before?.classes !== basis.classes) this.#held.clear();
    if (!before) this.#restore();
    else if (before.opening !== opening) this.#begin({ kind: kind === "review" ? kind : "all" });
    else if (isGone) this.show({ kind: "all" });
    else if (before.stage !== basis.stage && !this.#touched && !this.hidesGuesses) this.show(this.view);
    else this.grid.extend(idsOf(this.view));
  }

  // The person has acted in the list, so nothing may move their selection any more.
  touch() {
    this.#touched = true;
  }

  // Where the person did not ask for another list, their next key must not land in it.
  #begin(view) {
    this.show(view);
    if (store.mayChangeFolder) return;
    this.grid.deselect();
    this.touch();
    store.announce("say", "The folder was opened anew, by another window or a restart. Choose a photo to go on.");
  }

  #restore() {
    const { view, id, folder } = JSON.parse(sessionStorage.getItem("place")) ?? {};
    const same = view && folder === store.folder?.id;
    this.show(same ? view : { kind: store.folder ? "all" : "examples" });
    if (same && this.grid.select([id])) this.touch();
  }

  #moved() {
    if (!this.#basis) return;
    const inSight = new Set(this.grid.order.slice(...this.grid.inSight()));
    for (const id of this.#held.keys()) if (!inSight.has(id)) this.#held.delete(id);
    sessionStorage.setItem("place", JSON.stringify({ view: this.view, id: this.grid.current, folder: store.folder?.id }));
    store.announce("selection");
  }
})();

// The second half of a double click on a dialog's button falls on the card behind it.
let firstClicked = null;
addEventListener("click", ({ detail, target }) => detail === 1 && (firstClicked = target), true);

function newCard(id) {
  const picture = store.photo(id).readable ? thumbnail(id) : make("span", { className: "blank" });
  const parts = [picture, make("span", { className: "tick", title: "Select" }), make("p")];
  const card = make("div", { className: "card", role: "option", id: `photo-${id}` }, make("div", {}, ...parts));
  card.ondblclick = ({ target }) => target === firstClicked && target.matches("img") && store.announce("enlarge");
  return card;
}

function drawCard(id, card = newCard(id)) {
  const [label, guess] = [listing.book.get(id), listing.guess(id)];
  redraw(card.querySelector("p"), [label, guess, store.state.none], () => caption(id, label, guess));
  card.classList.toggle("settled", Boolean(label?.whole));
  return card;
}

function caption(id, label, guess) {
  const badge = (kind, text) => make("span", { className: `badge ${kind}` }, text);
  if (label) return [nameTag(store.inWords(label.names)), badge("yours", label.whole ? "yours" : "in part")];
  if (!guess) return [make("span", { className: "hint" }, store.photo(id).readable ? "No label yet" : "Unreadable")];
  const strange = guess.unknown && guess.names.length > 0;
  const sure = badge(strange || guess.confidence < DOUBTFUL ? "doubt" : "", strange ? "unknown" : percent(guess.confidence));
  const parts = [nameTag(store.inWords(guess.names)), sure];
  if (!guess.second || guess.confidence >= WORTH_A_SECOND) return parts;
  const second = store.inWords(guess.second);
  const button = make("button", { className: "second", tabIndex: -1, title: `Label it ${second}` }, nameTag(`${second}?`));
  button.onclick = (event) => {
    event.stopPropagation();
    store.announce("second", [id, guess.second]);
    byId("grid").focus();
  };
  return [...parts, button];
}
