// A grid of cards with a selection. Only the rows in sight exist, so its cost does not depend on the folder's size.

import { byId } from "./dom.js";

const CARD_WIDTH = 150;
const CARD_HEIGHT = 184;

export class Grid {
  order = []; // of ids
  cursor = 0;
  selected = new Set();
  #anchor = 0;
  #deselected = false;
  #box = byId("grid");
  #cards = new Map();

  // `drawCard(id, card)` returns the card for an id, given the one that it made before, if any.
  constructor(drawCard, onChange) {
    Object.assign(this, { drawCard, onChange });
    this.#box.addEventListener("scroll", () => this.draw(), { passive: true });
    new ResizeObserver(() => this.draw()).observe(this.#box);
  }

  get columns() {
    return Math.max(1, Math.floor(byId("cards").clientWidth / CARD_WIDTH));
  }

  get current() {
    return this.order[this.cursor];
  }

  // The places from the first to past the last card in sight; with `wholly`, of those that no edge cuts.
  inSight(wholly = false) {
    const [top, bottom] = [0, this.#box.clientHeight].map((edge) => (this.#box.scrollTop + edge) / CARD_HEIGHT);
    const rows = wholly ? [Math.ceil(top - 0.05), Math.floor(bottom + 0.05)] : [Math.floor(top), Math.ceil(bottom)];
    return rows.map((row) => Math.min(row * this.columns, this.order.length));
  }

  replace(order) {
    this.order = order;
    this.#resize();
    this.#box.scrollTop = 0;
    this.moveTo(0);
  }

  // Nothing moves that has been in sight or is selected. Only what lies beyond takes the new order.
  extend(order) {
    const lastSelected = this.order.findLastIndex((id) => this.selected.has(id));
    const kept = new Set(this.order.slice(0, Math.max(this.inSight()[1], this.cursor + 1, lastSelected + 1)));
    this.order = [...kept, ...order.filter((id) => !kept.has(id))];
    if (kept.size || this.#deselected) this.draw();
    else this.moveTo(0);
  }

  moveTo(place, { extend = false, toggle = false, toTop = false } = {}) {
    this.cursor = Math.max(0, Math.min(place, this.order.length - 1));
    this.#deselected = false;
    if (!extend) this.#anchor = this.cursor;
    const [first, last] = [this.#anchor, this.cursor].sort((one, other) => one - other);
    if (!toggle) this.selected = new Set(this.order.slice(first, last + 1));
    else if (!this.selected.delete(this.current)) this.selected.add(this.current);
    this.#reveal(toTop);
  }

  // Whether any of them is in the list.
  select(ids) {
    const wanted = new Set(ids);
    const found = this.order.filter((id) => wanted.has(id));
    if (!found.length) return false;
    this.selected = new Set(found);
    this.#anchor = this.cursor = this.order.indexOf(found[0]);
    this.#reveal(false);
    return true;
  }

  deselect() {
    [this.selected, this.#deselected] = [new Set(), true];
    this.draw();
  }

  selectAll() {
    this.selected = new Set(this.order);
    this.draw();
  }

  #reveal(toTop) {
    this.#resize();
    const top = Math.floor(this.cursor / this.columns) * CARD_HEIGHT;
    const least = toTop ? top : top + CARD_HEIGHT - this.#box.clientHeight;
    this.#box.scrollTop = Math.max(Math.min(this.#box.scrollTop, top), least);
    this.draw();
  }

  #resize() {
    byId("cards").style.height = `${Math.ceil(this.order.length / this.columns) * CARD_HEIGHT}px`;
  }

  draw() {
    this.#resize();
    const [{ columns }, [first, end], shown] = [this, this.inSight(), new Map()];
    for (let place = Math.max(first - columns, 0); place < Math.min(end + columns, this.order.length); place++) {
      const id = this.order[place];
      const card = this.drawCard(id, this.#cards.get(id));
      if (!card.isConnected) byId("cards").append(card);
      card.ariaSelected = this.selected.has(id);
      card.onclick = ({ shiftKey, ctrlKey, metaKey, target }) => {
        this.moveTo(place, { extend: shiftKey, toggle: !shiftKey && (ctrlKey || metaKey || target.matches(".tick")) });
      };
      Object.assign(card.style, {
        top: `${Math.floor(place / columns) * CARD_HEIGHT}px`,
        left: `${(100 * (place % columns)) / columns}%`,
        width: `${100 / columns}%`,
        height: `${CARD_HEIGHT}px`,
      });
      shown.set(id, card);
    }
    for (const [id, card] of this.#cards) if (!shown.has(id)) card.remove();
    this.#cards = shown;
    this.#box.classList.toggle("many", this.selected.size > 1);
    this.#box.setAttribute("aria-activedescendant", this.current ? `photo-${this.current}` : "");
    this.onChange?.();
  }
}
