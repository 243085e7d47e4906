// The dialog for choosing a folder among those that the server was given.

import { byId, get, make } from "./dom.js";

export async function pickFolder(onOpen, id) {
  const here = await get("folders", id ? { id } : {});
  const entry = (target, text) => make("li", {}, make("button", { onclick: () => pickFolder(onOpen, target) }, text));
  byId("picker-path").textContent = here.path;
  byId("picker-folders").replaceChildren(
    ...(here.above ? [entry(here.above, "↑ Up one folder")] : []),
    ...here.folders.map((folder) => entry(folder.id, folder.name)),
  );
  byId("picker-open").disabled = !here.id;
  byId("picker-open").onclick = () => onOpen(here.id);
  if (!byId("picker").open) byId("picker").showModal();
  (here.folders.length ? byId("picker-folders").querySelector("button") : byId("picker-open")).focus();
}
