// What a person can do. Each command reads the selection and moves it at once, before the server hears of it.

import { byId } from "./dom.js";
import { listing } from "./listing.js";
import { refresh, send, store } from "./store.js";
import { sameView } from "./views.js";

const { grid } = listing;
let [done, undone] = [[], []]; // this tab's own steps, so that undo and redo need not wait for the server
let typedAhead = null;
let saidTimer;

const forgetSteps = () => ([done, undone] = [[], []]);
store.on("failure", forgetSteps);

function say(text) {
  Object.assign(byId("said"), { textContent: text, hidden: false });
  clearTimeout(saidTimer);
  saidTimer = setTimeout(() => (byId("said").hidden = true), 5000);
}

function propose(book, labels) {
  for (const [id, label] of labels) book.propose(id, label);
}

// A change that undo can take back. `labels` are pairs of an id and its new label, if any.
export function change(route, body, labels = [], book = store.labels) {
  const before = labels.map(([id]) => [id, book.get(id)]);
  done.push({ book, before, after: labels, view: listing.view, folder: store.folder?.id });
  undone = [];
  propose(book, labels);
  const reply = send(route, body);
  store.announce("draw");
  return reply;
}

// `pairs` are of an id and its names.
export function assign(pairs, { book = listing.book, whole = true } = {}) {
  if (!pairs.length) return;
  const route = book === store.checks ? "check" : "label";
  return change(route, { labels: Object.fromEntries(pairs), whole }, pairs.map(([id, names]) => [id, { names, whole }]), book);
}

function assignInList(pairs) {
  listing.touch();
  listing.holdGuessesInSight();
  assign(pairs);
}

function moveOn() {
  grid.moveTo(Math.max(grid.cursor, grid.order.findLastIndex((id) => grid.selected.has(id))) + 1);
}

// `null` is no class. A tag is switched, and the selection stays for the next one.
export function setClass(name) {
  const ids = listing.selected;
  if (store.state.job !== "tags" || name === null) {
    assignInList(ids.map((id) => [id, name === null ? [] : [name]]));
    return moveOn();
  }
  const everywhere = ids.every((id) => listing.names(id)?.includes(name));
  const others = (id) => (listing.names(id) ?? []).filter((each) => each !== name);
  assignInList(ids.map((id) => [id, everywhere ? others(id) : [...others(id), name]]));
}

function acceptAll(ids) {
  const open = ids.filter((id) => listing.names(id) && !listing.book.get(id)?.whole);
  assignInList(open.map((id) => [id, listing.names(id)]));
}

export function accept() {
  acceptAll(listing.selected);
  moveOn();
}

export function acceptScreen() {
  const [first, end] = grid.inSight(true);
  acceptAll(grid.order.slice(first, end));
  grid.moveTo(end, { toTop: true });
}

export function unlabel() {
  const ids = listing.selected.filter((id) => store.labels.get(id));
  if (ids.length && listing.book === store.labels) change("unlabel", { photos: ids }, ids.map((id) => [id, undefined]));
}

store.on("second", (pair) => assignInList([pair]));

async function travel(route, from, to, side) {
  const step = from.pop();
  const known = step && step.folder === store.folder?.id;
  const ids = known ? step[side].map(([id]) => id) : null;
  if (known) {
    to.push(step);
    propose(step.book, step[side]);
  } else {
    forgetSteps();
    typedAhead ??= [];
  }
  const answer = send(route);
  if (known) listing.returnTo(ids, step.view);
  store.announce("draw");
  const reply = await answer;
  if (reply) say(reply.said);
  if (reply && String(reply.photos) !== String(ids)) {
    forgetSteps();
    await refresh();
    const auditing = sameView(listing.view, { kind: "audit" });
    listing.returnTo(reply.photos, reply.audit === auditing ? listing.view : { kind: reply.audit ? "audit" : "all" });
  }
  if (!known) {
    const waiting = typedAhead ?? [];
    typedAhead = null;
    waiting.forEach(inTurn);
  }
}

export const undo = () => travel("undo", done, undone, "before");
export const redo = () => travel("redo", undone, done, "after");

// While only the server knows which photo an undo returns to, keys wait, so that they land on that one.
export function inTurn(act) {
  if (typedAhead) typedAhead.push(act);
  else act();
}
