// The panel about the chosen photo.

import { byId, get, make, percent, pictureAddress } from "./dom.js";

let latest = 0;

function verdict(photo) {
  if (photo.error) return `Could not be read: ${photo.error}`;
  if (photo.taught) return `You labelled this ${photo.label}`;
  if (photo.unknown) return "Looks like none of the classes";
  return photo.label === null ? "Not labelled yet" : `Labelled ${photo.label}`;
}

export async function showDetail(photo) {
  const turn = ++latest;
  byId("detail").hidden = !photo;
  if (!photo) return;
  byId("picture").hidden = Boolean(photo.error);
  if (!photo.error) byId("picture").src = pictureAddress(photo.id, 640);
  byId("path").textContent = photo.name;
  byId("verdict").textContent = verdict(photo);
  byId("forget").hidden = !photo.taught;
  const { path, ranked, nearest } = await get("photo", { id: photo.id }).catch(() => ({ ranked: [], nearest: [] }));
  if (turn !== latest) return;
  byId("path").title = path ?? "";
  const bar = ([name, share]) => [
    make("span", { className: "name" }, name),
    make("progress", { value: share, ariaHidden: true }),
    make("span", { className: "count" }, percent(share)),
  ];
  byId("ranked").replaceChildren(...ranked.map((each) => make("li", {}, ...bar(each))));
  byId("nearest-title").hidden = !nearest.length;
  byId("nearest").replaceChildren(...nearest.map((id) => make("img", { src: pictureAddress(id, 256), alt: "An example" })));
}
