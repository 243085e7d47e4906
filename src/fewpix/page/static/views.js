// Which photos each view lists, and in what order. A view is `{kind}`, with a `name` for a class or a group.

import { pictureOf, store } from "./store.js";

const isSettled = (photo) => store.labels.get(photo.id)?.whole;
const namesOf = (photo) => store.labels.get(photo.id)?.names ?? photo.guess?.names;
const sureness = (photo) => (isSettled(photo) ? 2 : (photo.guess?.confidence ?? 0));
const inFolder = () => [...store.photos.values()];
const by = (score) => (one, other) => score(one) - score(other);

// Every labelled picture once, as the open folder's photo if it has one.
function examples() {
  const here = new Map(inFolder().map((photo) => [pictureOf(photo.id), photo.id]));
  return store.labels.pictures.map((picture) => store.photo(here.get(picture) ?? picture));
}

function byClass(photos) {
  const places = new Map(store.classes.map((name, place) => [name, place]));
  return photos.sort(by((photo) => (places.get(namesOf(photo)?.[0]) ?? places.size) - sureness(photo) / 4));
}

export const hasClass = (names, name) => Boolean(names && (name === null ? !names.length : names.includes(name)));

export const VIEWS = {
  review: {
    title: "To review",
    hint: "Unknown photos first, then the least sure.",
    members: () => inFolder().filter((photo) => photo.guess && !isSettled(photo)),
    sort: (photos) => photos.sort(by((photo) => photo.guess.confidence - photo.guess.unknown)),
  },
  all: {
    title: "All photos",
    hint: "By label, the surest first.",
    members: inFolder,
    sort: (photos) => (store.state.ready ? byClass(photos) : photos),
  },
  unknown: {
    title: "Unknown",
    hint: "These look like none of the classes.",
    members: () => inFolder().filter((photo) => photo.guess?.unknown && !isSettled(photo)),
  },
  unreadable: {
    title: "Unreadable",
    hint: "These files could not be read.",
    members: () => inFolder().filter((photo) => !photo.readable),
  },
  examples: { title: "Examples", hint: "The photos that you have labelled.", members: examples, sort: byClass },
  class: {
    hint: "Your examples, then the surest.",
    members: (name) => [...new Set([...examples(), ...inFolder()])].filter((photo) => hasClass(namesOf(photo), name)),
    sort: (photos) => photos.sort(by((photo) => -sureness(photo))),
  },
  group: {
    hint: "The most typical first. Check the selected photos, then name them.",
    members: (name) => inFolder().filter((photo) => photo.group === name),
    sort: (photos) => photos.sort(by((photo) => -photo.typicality)),
  },
  audit: {
    title: "Audit",
    hint: "Say what each photo is. fewpix's own labels are hidden.",
    members: () => store.sample.map((id) => store.photo(id)),
  },
};

export function idsOf({ kind, name }) {
  const { members, sort = (photos) => photos } = VIEWS[kind];
  return sort(members(name)).map(({ id }) => id);
}

export function titleOf({ kind, name }) {
  return VIEWS[kind].title ?? (kind === "group" ? `Group ${name + 1}` : (name ?? store.state.none));
}

export const sameView = (one, other) => one.kind === other.kind && one.name === other.name;

// For each class, and `null` for none: how many of the folder's photos have it, and its examples' ids.
export function tally() {
  const found = new Map([...store.classes, null].map((name) => [name, { photos: 0, examples: [] }]));
  const entries = (names) => (names?.length === 0 ? [null] : (names ?? [])).flatMap((name) => found.get(name) ?? []);
  for (const photo of store.photos.values()) for (const entry of entries(namesOf(photo))) entry.photos += 1;
  for (const photo of examples()) for (const entry of entries(namesOf(photo))) entry.examples.push(photo.id);
  return found;
}
