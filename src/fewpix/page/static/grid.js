// The grid of photos. Only the rows in sight exist, so its cost does not depend on the folder's size.

import { byId, get, make, percent, pictureAddress } from "./dom.js";

const CARD_WIDTH = 150;
const CARD_HEIGHT = 176;
const PAGE = 200;

export class Grid {
  total = 0;
  position = 0;
  #box = byId("grid");
  #cards = new Map();
  #pages = new Map();
  #loading = new Set();
  #query = null;
  #generation = 0;

  constructor(onChoose) {
    this.onChoose = onChoose;
    this.#box.addEventListener("scroll", () => this.#draw(), { passive: true });
    new ResizeObserver(() => this.#draw()).observe(this.#box);
  }

  get columns() {
    return Math.max(1, Math.floor(byId("cards").clientWidth / CARD_WIDTH));
  }

  get chosen() {
    return this.#photo(this.position);
  }

  // Reload in place. The choice follows its photo, so that a refit never slips another under a key press.
  async show(query) {
    const fresh = JSON.stringify(query) !== JSON.stringify(this.#query);
    const generation = ++this.#generation;
    const follow = (!fresh && this.chosen?.id) || "";
    const start = fresh ? 0 : Math.floor(this.position / PAGE) * PAGE;
    const answer = await get("photos", { ...query, start, count: PAGE, follow });
    if (generation !== this.#generation) return;
    if (!fresh && follow !== (this.chosen?.id ?? "")) return this.show(query);
    const moved = fresh || (answer.position !== null && answer.position !== this.position);
    this.#query = query;
    this.total = answer.total;
    this.#pages = new Map([[answer.start / PAGE, answer.photos]]);
    this.#loading.clear();
    this.choose(fresh ? 0 : (answer.position ?? this.position), moved);
  }

  // Let go of the chosen photo, so that the next reload keeps the place instead of following it.
  release() {
    const photo = this.chosen;
    if (photo) this.#pages.get(Math.floor(this.position / PAGE))[this.position % PAGE] = undefined;
  }

  choose(position, reveal = true) {
    this.position = Math.max(0, Math.min(position, this.total - 1));
    this.#resize();
    if (reveal) {
      const top = Math.floor(this.position / this.columns) * CARD_HEIGHT;
      this.#box.scrollTop = Math.max(Math.min(this.#box.scrollTop, top), top + CARD_HEIGHT - this.#box.clientHeight);
    }
    this.#draw();
    this.#load(Math.floor(this.position / PAGE));
    this.onChoose(this.chosen);
  }

  #photo(position) {
    return this.#pages.get(Math.floor(position / PAGE))?.[position % PAGE];
  }

  async #load(page) {
    if (this.#pages.has(page) || this.#loading.has(page) || !this.#query) return;
    const pages = this.#pages;
    this.#loading.add(page);
    const { photos } = await get("photos", { ...this.#query, start: page * PAGE, count: PAGE });
    if (pages !== this.#pages) return;
    pages.set(page, photos);
    this.#draw();
    if (page === Math.floor(this.position / PAGE)) this.onChoose(this.chosen);
  }

  #resize() {
    byId("cards").style.height = `${Math.ceil(this.total / this.columns) * CARD_HEIGHT + 12}px`;
  }

  #draw() {
    this.#resize();
    const { columns } = this;
    const first = Math.max(0, Math.floor(this.#box.scrollTop / CARD_HEIGHT) - 1) * columns;
    const end = Math.min(this.total, first + (Math.ceil(this.#box.clientHeight / CARD_HEIGHT) + 3) * columns);
    const shown = new Map();
    for (let position = first; position < end; position++) {
      const photo = this.#photo(position);
      if (!photo) {
        this.#load(Math.floor(position / PAGE));
        continue;
      }
      const card = this.#cards.get(photo.id) ?? byId("cards").appendChild(newCard(photo));
      card.querySelector("p").replaceChildren(...caption(photo));
      card.ariaSelected = position === this.position;
      card.onclick = () => this.choose(position);
      Object.assign(card.style, {
        top: `${Math.floor(position / columns) * CARD_HEIGHT}px`,
        left: `${(100 * (position % columns)) / columns}%`,
        width: `${100 / columns}%`,
        height: `${CARD_HEIGHT}px`,
      });
      shown.set(photo.id, card);
    }
    for (const [id, card] of this.#cards) if (!shown.has(id)) card.remove();
    this.#cards = shown;
    this.#box.setAttribute("aria-activedescendant", this.chosen ? `photo-${this.chosen.id}` : "");
  }
}

function newCard(photo) {
  const picture = photo.error
    ? make("span", { className: "blank" }, photo.error)
    : make("img", { src: pictureAddress(photo.id, 256), alt: photo.name, draggable: false });
  return make("div", { className: "card", role: "option", id: `photo-${photo.id}` }, make("div", {}, picture, make("p")));
}

function caption(photo) {
  const name = make("span", { className: "name" }, photo.label ?? photo.name);
  if (photo.label === null) return [name];
  if (photo.taught) return [name, make("span", { className: "tag taught" }, "yours")];
  const kind = photo.unknown || photo.confidence < 0.7 ? "tag doubt" : "tag";
  return [name, make("span", { className: kind }, photo.unknown ? "unknown" : percent(photo.confidence))];
}
