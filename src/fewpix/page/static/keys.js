// The keyboard. Plain keys act only on the photos, never while a button or a field has the focus.

import { accept, acceptScreen, inTurn, redo, setClass, undo, unlabel } from "./commands.js";
import { byId } from "./dom.js";
import { listing } from "./listing.js";
import { store } from "./store.js";
import { viewer } from "./viewer.js";

const { grid } = listing;

function movement({ key, shiftKey }) {
  const [first, end] = grid.inSight(true);
  const [row, screen, all] = [viewer.open ? 1 : grid.columns, end - first, grid.order.length];
  const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -row, ArrowDown: row, PageUp: -screen, PageDown: screen, Home: -all, End: all };
  if (!(key in steps)) return undefined;
  return () => {
    listing.touch();
    grid.moveTo(grid.cursor + steps[key], { extend: shiftKey && !viewer.open });
  };
}

function withControl({ key, shiftKey }, onPhotos) {
  const selectAll = onPhotos && !viewer.open ? () => grid.selectAll() : undefined;
  return { z: shiftKey ? redo : undo, y: redo, a: selectAll }[key.toLowerCase()];
}

function plain({ key, shiftKey }) {
  if (/^[1-9]$/.test(key)) return () => store.classes[key - 1] && setClass(store.classes[key - 1]);
  const everywhere = { 0: () => setClass(null), enter: accept, u: shiftKey ? redo : undo, delete: unlabel, backspace: unlabel, " ": viewer.toggle };
  const inGrid = { enter: shiftKey ? acceptScreen : accept, escape: () => grid.moveTo(grid.cursor) };
  return { ...everywhere, ...(viewer.open ? {} : inGrid) }[key.toLowerCase()];
}

addEventListener("keydown", (event) => {
  const { target } = event;
  if (!store.state || event.altKey || target.closest("input, textarea, select, dialog:not(#viewer)")) return;
  const onPhotos = target.matches("body, #grid, #viewer, #stage");
  if (onPhotos && event.key === "/") {
    viewer.close();
    byId("other-class").focus();
    return event.preventDefault();
  }
  const control = event.ctrlKey || event.metaKey;
  const repeatable = !control && onPhotos && (viewer.key(event) ?? movement(event));
  const act = repeatable || (control ? withControl(event, onPhotos) : onPhotos && plain(event));
  if (!act) return;
  event.preventDefault();
  if (repeatable || !event.repeat) inTurn(act); // a key that is held labels one photo, not all that fly past
  if (target === document.body && !viewer.open) byId("grid").focus();
});
