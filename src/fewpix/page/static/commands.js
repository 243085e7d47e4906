// What a person can do. Each command reads the selection and moves it at once, before the server hears of it.

import { byId } from "./dom.js";
import { listing } from "./listing.js";
import { refresh, send, store } from "./store.js";

const { grid } = listing;
let [done, undone] = [[], []]; // this tab's own steps, so that undo and redo need not wait for the server
const typedAhead = [];
let holds = 0;
let saidTimer;

const forgetSteps = () => ([done, undone] = [[], []]);
store.on("failure", forgetSteps);

function say(text) {
  Object.assign(byId("said"), { textContent: text, hidden: false });
  clearTimeout(saidTimer);
  saidTimer = setTimeout(() => (byId("said").hidden = true), 5000);
}

store.on("say", say);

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

// Keys wait meanwhile, so that each means the class that it will show.
export const changeClasses = (route, body) => holdingKeys(() => change(route, body).then(refresh));

// `pairs` are of an id and its names, which may be of new classes only with `create`.
export function assign(pairs, { book = listing.book, whole = true, create = false } = {}) {
  if (!pairs.length) return;
  const route = book === store.checks ? "check" : "label";
  return change(route, { labels: Object.fromEntries(pairs), whole, create }, pairs.map(([id, names]) => [id, { names, whole }]), book);
}

function assignInList(pairs, create = false) {
  listing.touch();
  listing.holdGuessesInSight();
  assign(pairs, { create });
}

function moveOn() {
  if (!grid.selected.size) return;
  grid.moveTo(Math.max(grid.cursor, grid.order.findLastIndex((id) => grid.selected.has(id))) + 1);
}

// `null` is no class. A tag is switched, and the selection stays for the next one.
export function setClass(name, create = false) {
  const ids = listing.selected;
  if (store.state.job !== "tags" || name === null) {
    assignInList(ids.map((id) => [id, name === null ? [] : [name]]), create);
    return moveOn();
  }
  const everywhere = ids.every((id) => listing.names(id)?.includes(name));
  const others = (id) => (listing.names(id) ?? []).filter((each) => each !== name);
  assignInList(ids.map((id) => [id, everywhere ? others(id) : [...others(id), name]]), create);
}

// To accept that a photo is unknown is to give it no class, and not the nearest.
const verdict = (id) => (listing.guess(id)?.unknown && !listing.book.get(id) ? [] : listing.names(id));

function acceptAll(ids) {
  const open = ids.filter((id) => listing.names(id) && !listing.book.get(id)?.whole);
  assignInList(open.map((id) => [id, verdict(id)]));
}

// It stays on a photo whose guess has yet to come.
export function accept() {
  const [ids, isLast] = [listing.selected, grid.cursor === grid.order.length - 1];
  if (ids.length && !listing.hidesGuesses && !ids.some((id) => listing.names(id))) return;
  acceptAll(ids);
  moveOn();
  if (isLast) store.announce("end");
}

export function acceptScreen() {
  const [first, end] = grid.inSight(true);
  const ids = grid.order.slice(first, end);
  if (!grid.selected.size || !ids.some((id) => listing.names(id))) return;
  acceptAll(ids);
  grid.moveTo(end, { toTop: true });
}

export function unlabel() {
  const ids = listing.selected.filter((id) => store.labels.get(id));
  if (ids.length && listing.book === store.labels) change("unlabel", { photos: ids }, ids.map((id) => [id, undefined]));
}

store.on("second", (pair) => assignInList([pair]));

async function askServer(route, expected) {
  const reply = await send(route);
  if (reply) say(reply.said);
  if (!reply || String(reply.photos) === String(expected)) return;
  forgetSteps();
  await refresh();
  const auditing = listing.view.kind === "audit";
  listing.returnTo(reply.photos, reply.audit === auditing ? listing.view : { kind: reply.audit ? "audit" : "all" });
}

// Where only the server knows which photo a step returns to, keys wait, so that they land on that one.
function travel(route, from, to, side) {
  const step = from.pop();
  if (!step || step.folder !== store.folder?.id) return holdingKeys(() => askServer(route, null));
  to.push(step);
  if (!step[side].length) return holdingKeys(() => askServer(route, []).then(refresh));
  const ids = step[side].map(([id]) => id);
  propose(step.book, step[side]);
  askServer(route, ids);
  listing.returnTo(ids, step.view);
  store.announce("draw");
}

export const undo = () => travel("undo", done, undone, "before");
export const redo = () => travel("redo", undone, done, "after");

async function holdingKeys(work) {
  holds += 1;
  await work().finally(() => (holds -= 1));
  while (!holds && typedAhead.length) typedAhead.shift()();
}

export function inTurn(act) {
  if (holds) typedAhead.push(act);
  else act();
}
