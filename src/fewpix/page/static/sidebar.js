// The sidebar: the job, the folders, the views, the classes and the groups.

import { changeClasses } from "./commands.js";
import { byId, counted, make, nameTag, number, redraw, show, thumbnail } from "./dom.js";
import { edit } from "./editing.js";
import { listing } from "./listing.js";
import { send, store } from "./store.js";
import { acceptDrops, browse } from "./uploads.js";
import { VIEWS, idsOf, sameView, tally } from "./views.js";

const [DIGITS, THUMBNAILS, TYPICAL] = [9, 5, 8];
const WORDS = {
  classes: ["Classes", "New class"],
  good: ["Good and defects", "Kind of defect"],
  tags: ["Tags", "New tag"],
};

const tool = (text, label, onclick) => make("button", { className: "tool", ariaLabel: label, title: label, onclick }, text);
const strip = (ids, note) => make("span", { className: "strip" }, ...ids.slice(0, THUMBNAILS).map((id) => thumbnail(id)), note);

function viewButton(view, ...parts) {
  const button = make("button", { className: "view", view }, ...parts);
  button.onclick = () => {
    listing.show(view);
    byId(view.kind === "group" ? "other-class" : "grid").focus();
  };
  return button;
}

const countTag = () => make("span", { className: "count" });

function folderItem({ id, name, path, open, gone }) {
  const onclick = () => (open || send("open", { id }), byId("grid").focus());
  const button = make("button", { className: "view", ariaCurrent: open, title: path, onclick }, nameTag(name));
  if (gone) button.append(make("span", { className: "badge doubt" }, "gone"));
  const again = open && tool("↻", "Read this folder again", () => send("open", { id }));
  return make("li", {}, button, again, tool("×", `Take ${name} off the list. Its labels stay.`, () => send("forget", { id })));
}

function classItem({ name, sentence }, place, examples) {
  const key = make("kbd", { className: place < DIGITS ? "" : "unseen" }, String(place + 1));
  const good = name === store.state.good && make("span", { className: "badge yours", title: "The good parts" }, "✓");
  const item = make(
    "li",
    {},
    viewButton({ kind: "class", name }, key, nameTag(name), good, countTag(), strip(examples, make("span", { className: "hint" }))),
    tool("+", `Add examples of ${name}`, () => browse(name)),
    tool("⋯", `Edit ${name}`, () => edit({ name, sentence })),
  );
  acceptDrops(item, name);
  return item;
}

function drawClasses() {
  const [{ classes, job, none }, found] = [store.state, tally()];
  const withNone = classes.length > 0 && (job !== "classes" || found.get(null).examples.length > 0);
  const shown = ({ name }) => found.get(name).examples.slice(0, THUMBNAILS - 2);
  redraw(byId("classes"), [classes, classes.map(shown), withNone && none, store.state.good], () => [
    ...classes.map((each, place) => classItem(each, place, shown(each))),
    ...(withNone ? [make("li", {}, viewButton({ kind: "class", name: null }, make("kbd", {}, "0"), nameTag(none), countTag()))] : []),
  ]);
  for (const button of byId("classes").querySelectorAll(".view")) {
    const { photos, examples } = found.get(button.view.name);
    button.querySelector(".count").textContent = store.folder ? number(photos) : "";
    button.querySelector(".hint")?.replaceChildren(examples.length ? counted(examples.length, "example") : "No examples");
  }
  show("classes-title", WORDS[job][0]);
  byId("new-class").placeholder = job === "good" && !classes.length ? "Name, such as good" : WORDS[job][1];
}

function drawViews() {
  const counts = ["review", "all", "unknown", "unreadable", "examples"].map((kind) => [kind, VIEWS[kind].members().length]);
  const kinds = counts.filter(([kind, count]) => count || !["unknown", "unreadable"].includes(kind)).map(([kind]) => kind);
  const item = (kind) => make("li", {}, viewButton({ kind }, nameTag(VIEWS[kind].title), countTag()));
  redraw(byId("views"), [kinds, store.sample.length], () => [...kinds, ...(store.sample.length ? ["audit"] : [])].map(item));
  const texts = Object.fromEntries(counts.map(([kind, count]) => [kind, number(count)]));
  texts.audit = `${store.sample.filter((id) => store.checks.get(id)).length} of ${store.sample.length}`;
  for (const button of byId("views").querySelectorAll(".view")) button.lastChild.textContent = texts[button.view.kind];
}

let grouped = [null, []];

function drawGroups() {
  if (grouped[0] !== store.photos) {
    const names = [...new Set([...store.photos.values()].flatMap(({ group }) => group ?? []))].sort((one, other) => one - other);
    grouped = [store.photos, names.map((name) => [name, idsOf({ kind: "group", name })])];
  }
  const given = (ids) => ids.slice(0, TYPICAL).map((id) => store.labels.get(id)).find(Boolean);
  const groups = grouped[1].map(([name, ids]) => [name, ids.slice(0, THUMBNAILS), ids.length, given(ids) && store.inWords(given(ids).names)]);
  const item = ([name, ids, count, label]) => {
    const parts = [nameTag(label ?? `Group ${name + 1}`), make("span", { className: "count" }, number(count)), strip(ids)];
    return make("li", { className: label ? "named" : "" }, viewButton({ kind: "group", name }, ...parts));
  };
  if (byId("grouping").hidden && groups.length) byId("grouping").open = !store.state.ready;
  byId("grouping").hidden = !groups.length;
  redraw(byId("groups"), groups, () => groups.map(item));
}

export function drawSidebar() {
  const { state } = store;
  if (!store.unsaved) byId("job").value = state.job;
  byId("job").disabled = state.given;
  redraw(byId("folders"), state.folders, () => state.folders.map(folderItem));
  drawViews();
  drawClasses();
  drawGroups();
  for (const button of document.querySelectorAll("nav .view")) if (button.view) button.ariaCurrent = sameView(button.view, listing.view);
  show("quality", state.verdict);
  show("looks-at", state.looks_at && `It looks at ${state.looks_at}.`);
  byId("given").hidden = !state.given;
}

byId("job").onchange = ({ target }) => changeClasses("job", { job: target.value });
byId("add-folder").onclick = () => browse();
byId("add").onsubmit = (event) => {
  event.preventDefault();
  changeClasses("add", { name: byId("new-class").value });
  byId("new-class").value = "";
};
acceptDrops(document.body);
