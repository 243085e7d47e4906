// The page's entry point: its header, its notices, and drawing everything when the state changes.

import { drawAudit } from "./audit.js";
import { acceptScreen, inTurn, redo, undo } from "./commands.js";
import "./detail.js";
import { byId, counted, make, number, redraw, show } from "./dom.js";
import "./keys.js";
import { listing } from "./listing.js";
import { pickFolder } from "./picker.js";
import { download } from "./requests.js";
import { drawSidebar } from "./sidebar.js";
import { attempt, refresh, store } from "./store.js";
import { uploading } from "./uploads.js";
import { VIEWS, titleOf } from "./views.js";

function status() {
  const { total, read, left_out: leftOut, refitting } = store.state;
  const amount = read < total ? `${number(read)} of ${number(total)} read` : counted(total, "photo");
  const parts = store.folder ? [amount, leftOut && `left out: ${leftOut}`] : [];
  return [...parts, refitting && (read < total ? "preparing…" : "learning…")].filter(Boolean).join(" · ");
}

function nextStep() {
  const { job, ready, busy, can_open: canOpen } = store.state;
  if (!store.folder && !canOpen) return "This server was given no folders. To open one, start it with --photos.";
  if (!store.folder) return "Open a folder of photos, at the top. Or drop a folder of examples here, with a folder for each class.";
  if (busy) return "Reading the photos…";
  if (ready) return listing.view.kind === "review" ? "Nothing is left to review." : "Nothing here.";
  if (job === "good") return "Select two or more good photos, then press / and name them. Or drop a folder of good examples here.";
  if (job === "tags") return "Add a tag, on the left.";
  return "Name two or more groups of similar photos, on the left. Or add classes, and drop examples on them.";
}

let dismissed = [];

function drawNotices() {
  const lost = store.lost && `${counted(store.lost.count, "label")} could not be saved. ${store.lost.reason}`;
  const standing = store.offline ? [store.offline] : store.state.notices;
  dismissed = dismissed.filter((text) => standing.includes(text));
  const notices = [lost, store.problem, ...standing].filter((text) => text && !dismissed.includes(text));
  const dismiss = (text) => () => {
    if (text === lost) store.lost = null;
    else if (text === store.problem) store.problem = null;
    else dismissed.push(text);
    drawNotices();
    byId("grid").focus();
  };
  const notice = (text) => make("p", {}, make("span", {}, text), make("button", { className: "tool", ariaLabel: "Dismiss", onclick: dismiss(text) }, "×"));
  redraw(byId("notices"), notices, () => notices.map(notice));
}

function drawHeader() {
  const { state } = store;
  show("status", status());
  Object.assign(byId("progress"), { hidden: state.read >= state.total, max: state.total || 1, value: state.read });
  byId("open").disabled = !state.can_open;
  for (const [id, title] of [["undo", "Undo"], ["redo", "Redo"]]) {
    Object.assign(byId(id), { disabled: !state[id] && !store.unsaved, title: state[id] ? `${title} ${state[id]}` : "" });
  }
  byId("download-classifier").disabled = !state.ready;
  byId("download-csv").disabled = !state.ready || !state.total || state.read < state.total;
  Object.assign(byId("download-all"), { hidden: state.folders.length < 2, disabled: !state.ready || state.read < state.total });
}

function drawHeading() {
  const [{ view, grid }, { ready, busy }] = [listing, store.state];
  show("title", titleOf(view));
  show("subtitle", ready || busy || view.kind !== "all" ? VIEWS[view.kind].hint : nextStep());
  show("empty", !grid.order.length && nextStep());
  byId("select-all").hidden = !grid.order.length || view.kind === "audit";
  byId("accept-screen").hidden = !grid.order.length || !ready || listing.hidesGuesses || ["examples", "unreadable"].includes(view.kind);
}

let scheduled = false;

// The cards at once; the counts, which go through every photo, at most once for each frame.
function draw() {
  listing.grid.draw();
  drawHeading();
  if (scheduled) return;
  scheduled = true;
  requestAnimationFrame(() => {
    scheduled = false;
    for (const part of [drawHeader, drawNotices, drawSidebar, drawAudit]) part();
  });
}

async function save(route, query, name) {
  show("preparing", `Preparing ${name}…`);
  await attempt(() => download(route, query, name));
  show("preparing", null);
}

const onPhotos = (act) => () => {
  listing.touch();
  inTurn(act);
  byId("grid").focus();
};

const BUTTONS = {
  open: () => pickFolder(),
  undo: onPhotos(undo),
  redo: onPhotos(redo),
  "select-all": onPhotos(() => listing.grid.selectAll()),
  "accept-screen": onPhotos(acceptScreen),
  "download-csv": () => save("csv", {}, `${store.folder.name.replaceAll("/", "-")}-labels.csv`),
  "download-all": () => save("csv", { all: true }, "all-folders-labels.csv"),
  "download-classifier": () => save("classifier", {}, "classifier.fewpix"),
};
for (const [id, act] of Object.entries(BUTTONS)) byId(id).onclick = act;
for (const button of document.querySelectorAll("dialog .cancel")) button.onclick = () => button.closest("dialog").close();
for (const dialog of document.querySelectorAll("dialog:not(#viewer)")) {
  dialog.onclose = () => document.querySelector("dialog[open]") || byId("grid").focus();
}
for (const kind of ["pointerdown", "wheel", "keydown"]) byId("grid").addEventListener(kind, () => listing.touch(), { passive: true });
// The second half of a double click would act on the next photo, or on whatever has moved under the pointer,
// and would take the keys away from the photos.
const isRepeated = ({ detail, target }) => detail > 1 && target.closest("button:not(#undo, #redo, #viewer button)");
for (const kind of ["mousedown", "click"]) {
  addEventListener(kind, (event) => isRepeated(event) && (event.stopPropagation(), event.preventDefault()), true);
}
addEventListener("beforeunload", (event) => (store.unsaved || uploading()) && event.preventDefault());

store.on("draw", draw);
store.on("offline", drawNotices);
store.on("update", () => {
  listing.update();
  draw();
});
refresh();
