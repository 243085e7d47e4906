// The page's state, its sidebar and its commands.

import { showDetail } from "./detail.js";
import { byId, download, get, make, number, percent, post } from "./dom.js";
import { Grid } from "./grid.js";
import { pickFolder } from "./picker.js";

const LISTINGS = {
  review: ["To review", "Unknown photos first, then the least sure."],
  all: ["All photos", "By label, the surest first."],
  unknown: ["Unknown", "These look like none of the classes."],
  unreadable: ["Unreadable", "These files could not be read."],
  examples: ["Examples", "The photos that you have labelled."],
};
const UPLOAD_BYTES = 40e6;

const grid = new Grid(showDetail);
let state = { classes: [] };
let query = { listing: "all" };
let problem = null;
let drawn = "";
let timer;
let commands = Promise.resolve();

async function refresh(force = false) {
  clearTimeout(timer);
  try {
    const { version } = state;
    state = await get("state");
    if (query.listing === "class" && !state.classes.some(({ name }) => name === query.name)) query = { listing: "all" };
    if (force || version !== state.version) await grid.show(query);
  } catch (error) {
    problem = error.message;
  }
  draw();
  clearTimeout(timer);
  timer = setTimeout(refresh, state.refitting ? 100 : state.busy ? 700 : 3000);
}

// Commands run one after another, so that quick key presses each meet the photo that comes next.
function command(act) {
  commands = commands.then(async () => {
    problem = null;
    await act().catch((error) => (problem = error.message));
    await refresh(true);
  });
}

function setLabel(name) {
  command(async () => {
    const photo = grid.chosen;
    const label = name ?? photo?.label;
    if (!photo || photo.error || !label) return;
    await post("label", { name: label, ids: [photo.id] });
    const staysInPlace = query.listing === "class" && label === query.name;
    if (staysInPlace || query.listing === "all") grid.choose(grid.position + 1);
    else grid.release();
  });
  byId("grid").focus();
}

function upload(name, files) {
  command(async () => {
    const skipped = [];
    while (files.length) {
      const form = new FormData();
      form.append("name", name);
      for (let size = 0, count = 0; files.length && size < UPLOAD_BYTES && count < 200; count++) {
        size += files[0].size;
        form.append("file", files.shift());
      }
      skipped.push(...(await post("upload", form)).skipped);
    }
    if (!state.folder) query = { listing: "examples" };
    if (skipped.length) throw new Error(`Not added: ${skipped.slice(0, 3).join("; ")}${skipped[3] ? "; …" : ""}`);
  });
}

function listingButton(target, title, count, key = null) {
  const current = target.listing === query.listing && target.name === query.name;
  const onclick = () => {
    command(async () => (query = target));
    byId("grid").focus();
  };
  const parts = [make("span", { className: "name" }, title), make("span", { className: "count" }, number(count))];
  return make("button", { onclick, ariaCurrent: current }, key, ...parts);
}

const keyHint = (position) => position < 9 && make("kbd", {}, String(position + 1));

function classItem({ name, photos, examples }, position) {
  const browse = () => {
    byId("files").value = "";
    byId("files").onchange = ({ target }) => upload(name, [...target.files]);
    byId("files").click();
  };
  const remove = () => command(() => post("remove", { name }));
  const item = make(
    "li",
    { title: `${name}: ${number(examples)} example${examples === 1 ? "" : "s"}` },
    listingButton({ listing: "class", name }, name, photos, keyHint(position)),
    make("button", { onclick: browse, ariaLabel: `Add examples of ${name}`, title: "Add examples" }, "+"),
    make("button", { onclick: remove, ariaLabel: `Remove ${name}`, title: "Remove this class", className: "remove" }, "×"),
  );
  item.ondragover = () => item.classList.add("dropping");
  item.ondragleave = () => item.classList.remove("dropping");
  item.ondrop = ({ dataTransfer }) => {
    item.classList.remove("dropping");
    upload(name, [...dataTransfer.files]);
  };
  return item;
}

function drawLists() {
  const counts = { ...state, all: state.total };
  const listings = Object.keys(LISTINGS).filter((listing) => listing !== "unreadable" || state.unreadable);
  byId("listings").replaceChildren(...listings.map((listing) => make("li", {}, listingButton({ listing }, LISTINGS[listing][0], counts[listing] ?? 0))));
  byId("classes").replaceChildren(...state.classes.map(classItem));
  byId("class-names").replaceChildren(...state.classes.map(({ name }) => make("option", { value: name })));
  const choice = ({ name }, position) =>
    make("button", { onclick: () => setLabel(name) }, keyHint(position), make("span", { className: "name" }, name));
  byId("choices").replaceChildren(...state.classes.slice(0, 9).map(choice));
}

function emptyText() {
  if (state.classes.length < 2) return "Name two or more classes on the left, and drop a few examples on each.";
  if (!state.folder && query.listing !== "examples") return "Now open a folder of photos, at the top.";
  return state.busy ? "Reading the photos…" : "Nothing here.";
}

function draw() {
  const lists = JSON.stringify([state.classes, state.total, state.review, state.unknown, state.unreadable, query]);
  if (lists !== drawn) {
    const buttons = () => [...document.querySelectorAll("nav li button, #choices button")];
    const focused = buttons().indexOf(document.activeElement);
    drawLists();
    buttons()[focused]?.focus();
    drawn = lists;
  }
  const reading = state.encoded < state.total;
  const amount = reading ? `${number(state.encoded)} of ${number(state.total)} read` : `${number(state.total ?? 0)} photo${state.total === 1 ? "" : "s"}`;
  const folder = state.folder?.split(/[\\/]/).pop();
  byId("status").textContent = folder ? `${folder} · ${amount}${state.refitting ? " · learning…" : ""}` : "";
  Object.assign(byId("progress"), { hidden: !reading, max: state.total || 1, value: state.encoded || 0 });
  byId("undo").disabled = !state.undoable;
  byId("download-classifier").disabled = !state.ready;
  byId("download-csv").disabled = !state.ready || !state.total || reading;
  byId("quality").textContent = state.verdict ?? "";
  byId("looks-at").textContent = state.looks_at ? `It looks at ${state.looks_at}.` : "";
  const [title, subtitle] = LISTINGS[query.listing] ?? [query.name, "The surest first."];
  byId("title").textContent = title;
  byId("subtitle").textContent = subtitle;
  const notice = problem ?? (state.classes.length > 1 ? state.notice : null);
  Object.assign(byId("notice"), { hidden: !notice, textContent: notice });
  Object.assign(byId("empty"), { hidden: grid.total > 0, textContent: emptyText() });
}

function onSubmit(form, input, act) {
  byId(form).onsubmit = (event) => {
    event.preventDefault();
    act(byId(input).value);
    byId(input).value = "";
  };
}

const undo = () => command(() => post("undo"));
const openFolder = (id) => {
  command(() => post("open", { id }));
  byId("grid").focus();
};
onSubmit("add", "new-class", (name) => command(() => post("add", { name })));
onSubmit("other", "other-class", setLabel);
byId("undo").onclick = undo;
byId("open").onclick = () => command(() => pickFolder(openFolder));
byId("forget").onclick = () => command(() => post("unlabel", { ids: [grid.chosen.id] }));
byId("download-csv").onclick = () => command(() => download("csv", "labels.csv"));
byId("download-classifier").onclick = () => command(() => download("classifier", "classifier.fewpix"));
for (const kind of ["dragover", "drop"]) addEventListener(kind, (event) => event.preventDefault());

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Escape" && target.matches("input")) byId("grid").focus();
  if (target.matches("input") || byId("picker").open || event.altKey) return;
  const { columns, total } = grid;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns, Home: -total, End: total }[key];
  if (event.ctrlKey || event.metaKey) {
    if (key !== "z") return;
    undo();
  } else if (step !== undefined) {
    grid.choose(grid.position + step);
    byId("grid").focus();
  } else if (/^[1-9]$/.test(key) && state.classes[key - 1]) setLabel(state.classes[key - 1].name);
  else if (key === "Enter" && target === byId("grid")) setLabel(null);
  else if (key.toLowerCase() === "u") undo();
  else if (key === "/") byId("other-class").focus();
  else return;
  event.preventDefault();
});

refresh(true);
