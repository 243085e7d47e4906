// One photo in the whole window, with zoom down to its own pixels, and its heat map.

import { byId, percent, show } from "./dom.js";
import { listing } from "./listing.js";
import { store } from "./store.js";

const [PREVIEW_SIDE, FULL_SIDE] = [1600, 16384];
const [ZOOM_STEP, MOST_ZOOM, PAN_STEP] = [1.5, 8, 160];
const PANS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const [dialog, stage, frame, image, heat] = ["viewer", "stage", "frame", "large", "heat"].map(byId);
let shown = null;
let zoom = null; // screen pixels for each of the photo's; `null` fits it to the window
let withHeat = false;

const address = (side) => `/page/picture?id=${shown}&side=${side}`;
const fitting = () => Math.min(stage.clientWidth / image.naturalWidth, stage.clientHeight / image.naturalHeight);
const scale = () => (zoom === null ? fitting() : zoom / devicePixelRatio);

function lay(focus = [0.5, 0.5]) {
  if (!image.naturalWidth) return;
  Object.assign(frame.style, { width: `${Math.floor(image.naturalWidth * scale())}px`, height: `${Math.floor(image.naturalHeight * scale())}px` });
  stage.classList.toggle("zoomed", zoom !== null);
  stage.scrollTo(focus[0] * frame.offsetWidth - stage.clientWidth / 2, focus[1] * frame.offsetHeight - stage.clientHeight / 2);
  byId("zoom").textContent = zoom === null ? "Actual size" : `Fit (now ${percent(zoom)})`;
}

function pointAt(x, y) {
  const { left, top, width, height } = frame.getBoundingClientRect();
  return [(x - left) / width, (y - top) / height];
}

async function zoomTo(choose, focus) {
  const { left, top, width, height } = stage.getBoundingClientRect();
  focus ??= pointAt(left + width / 2, top + height / 2);
  if (image.getAttribute("src") !== address(FULL_SIDE)) image.src = address(FULL_SIDE);
  const photo = shown;
  await image.decode().catch(() => {});
  if (photo !== shown) return;
  zoom = choose(scale() * devicePixelRatio);
  lay(focus);
}

const toggleZoom = (focus) => zoomTo(() => (zoom === null ? 1 : null), focus);
const zoomIn = () => zoomTo((now) => Math.max(now, Math.min(now * ZOOM_STEP, MOST_ZOOM)));
const zoomOut = () => zoomTo((now) => (now / ZOOM_STEP > fitting() * devicePixelRatio ? now / ZOOM_STEP : null));

function toggleHeat() {
  withHeat = !withHeat;
  draw();
}

function draw() {
  if (!dialog.open) return;
  const { current, cursor, order } = listing.grid;
  if (!current || listing.grid.selected.size !== 1) return dialog.close();
  if (current !== shown) {
    [shown, zoom, frame.hidden] = [current, null, true];
    image.src = address(PREVIEW_SIDE);
  }
  const [label, guess] = [listing.book.get(shown), listing.guess(shown)];
  const sure = label ? " · yours" : guess ? ` · ${guess.unknown ? "unknown" : percent(guess.confidence)}` : "";
  show("viewer-label", listing.names(shown) ? store.inWords(listing.names(shown)) + sure : "No label yet");
  show("viewer-place", `${cursor + 1} of ${order.length}`);
  const mappable = store.state.ready && listing.view.kind !== "audit";
  Object.assign(byId("show-heat"), { disabled: !mappable, ariaPressed: withHeat && mappable });
  const wanted = withHeat && mappable ? `/page/heat?id=${shown}` : "";
  if (wanted === (heat.getAttribute("src") ?? "")) return;
  heat.hidden = true;
  if (wanted) heat.src = wanted;
  else heat.removeAttribute("src");
}

export const viewer = {
  get open() {
    return dialog.open;
  },
  close: () => dialog.close(),
  toggle() {
    if (dialog.open) return dialog.close();
    if (!listing.grid.current) return;
    listing.touch();
    listing.grid.moveTo(listing.grid.cursor); // only the photo in sight may take a label
    dialog.showModal();
    shown = null;
    draw();
    stage.focus();
  },
  // What a key does here, if anything of its own.
  key({ key }) {
    if (!dialog.open) return undefined;
    if (zoom !== null && key in PANS) return () => stage.scrollBy(...PANS[key].map((step) => step * PAN_STEP));
    return { z: () => toggleZoom(), h: toggleHeat, "+": zoomIn, "=": zoomIn, "-": zoomOut }[key.toLowerCase()];
  },
};

image.onload = () => {
  frame.hidden = false;
  if (zoom === null) lay();
};
heat.onload = () => (heat.hidden = false);
frame.ondblclick = ({ clientX, clientY }) => toggleZoom(pointAt(clientX, clientY));
frame.onpointermove = ({ buttons, movementX, movementY }) => buttons && stage.scrollBy(-movementX, -movementY);
dialog.onclose = () => document.activeElement.matches("input") || byId("grid").focus();
addEventListener("resize", () => lay());
const step = (by) => () => listing.grid.moveTo(listing.grid.cursor + by);
const buttons = { zoom: () => toggleZoom(), "show-heat": toggleHeat, previous: step(-1), next: step(1), "close-viewer": viewer.close };
for (const [id, act] of Object.entries(buttons)) {
  byId(id).onclick = () => {
    act();
    if (dialog.open) stage.focus();
  };
}
store.on("enlarge", viewer.toggle);
store.on("selection", draw);
