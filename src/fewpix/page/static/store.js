// What the server last said, with the labels that are still on their way to it laid on top.

import { Unreachable, get, post } from "./requests.js";

export const pictureOf = (id) => id.split("-")[0];

// Labels by picture. Each is `{names, whole}`.
class Book {
  #saved = new Map();
  #pending = new Map();

  get(id) {
    const picture = pictureOf(id);
    return this.#pending.has(picture) ? this.#pending.get(picture).label : this.#saved.get(picture);
  }

  get pictures() {
    return [...new Set([...this.#saved.keys(), ...this.#pending.keys()])].filter((picture) => this.get(picture));
  }

  // It shows at once, and stands until the server has answered for the next command.
  propose(id, label) {
    this.#pending.set(pictureOf(id), { label, turn: sent + 1 });
  }

  update(saved, turn) {
    if (saved) this.#saved = new Map(Object.entries(saved));
    for (const [picture, entry] of this.#pending) if (entry.turn <= turn) this.#pending.delete(picture);
  }
}

export const store = new (class extends EventTarget {
  state = null;
  photos = new Map(); // of the open folder, by id, in its own order
  labels = new Book();
  checks = new Book(); // an audit's answers
  sample = []; // the ids of an audit's photos
  problem = null; // of the latest command
  lost = null; // about labels that were not saved; it stands until it is dismissed
  mayChangeFolder = true; // whether this tab has asked for that
  offline = null;

  get folder() {
    return this.state.folders.find((folder) => folder.open);
  }

  get classes() {
    return this.state.classes.map(({ name }) => name);
  }

  get unsaved() {
    return sent > answered;
  }

  photo(id) {
    return this.photos.get(id) ?? { id, readable: true };
  }

  inWords(names) {
    return names.join(", ") || this.state.none;
  }

  announce(kind, detail) {
    this.dispatchEvent(new CustomEvent(kind, { detail }));
  }

  on(kind, listener) {
    this.addEventListener(kind, ({ detail }) => listener(detail));
  }
})();

const versions = { photos: "", labels: "" };
let [sent, answered] = [0, 0];
let commands = Promise.resolve();
let [running, waiting, timer] = [Promise.resolve(), null, 0];

function unpack({ answers, list }) {
  const photos = list.sort((one, other) => one[1] - other[1]);
  return photos.map(([id, , readable, group, said]) => {
    const guess = said && { names: answers[said[0]], second: answers[said[1]], confidence: said[2], unknown: said[3] };
    return [id, { id, readable, group: group?.[0], typicality: group?.[1], guess }];
  });
}

async function fetchState() {
  const turn = answered;
  try {
    const { photos, labels, ...state } = await get("state", versions);
    Object.assign(store, { state, offline: null });
    if (photos) [store.photos, versions.photos] = [new Map(unpack(photos)), photos.version];
    if (labels) [store.sample, versions.labels] = [labels.sample, labels.version];
    store.labels.update(labels?.labels, turn);
    store.checks.update(labels?.checks, turn);
  } catch (error) {
    store.offline = error.message;
  }
  store.announce(store.state ? "update" : "offline");
  if (turn === sent) store.mayChangeFolder = false;
  clearTimeout(timer);
  timer = setTimeout(refresh, store.offline ? 1000 : store.state.refitting ? 60 : store.state.busy ? 500 : 1500);
}

// One at a time. It resolves once a state that was asked for after this call has been drawn.
export function refresh() {
  return (waiting ??= running.then(() => {
    waiting = null;
    return (running = fetchState());
  }));
}

// Commands reach the server in the order given. Each resolves to its reply, or to `undefined` if it failed.
export function send(route, body) {
  sent += 1;
  store.problem = null;
  store.mayChangeFolder ||= ["open", "forget", "undo", "redo"].includes(route);
  return (commands = commands.then(async () => {
    const reply = await post(route, body).catch((error) => {
      const reason = error instanceof Unreachable ? "fewpix did not answer." : error.message;
      if (body?.labels) store.lost = { count: (store.lost?.count ?? 0) + Object.keys(body.labels).length, reason };
      else store.problem = error instanceof Unreachable ? `That was not saved: ${reason}` : reason;
      store.announce("failure");
    });
    answered += 1;
    refresh();
    return reply;
  }));
}

// For work that changes nothing, and so need not wait its turn among the commands. It does wait for those before it.
export async function attempt(work) {
  await commands;
  const result = await work().catch((error) => void (store.problem = error instanceof Unreachable ? null : error.message));
  refresh();
  return result;
}
