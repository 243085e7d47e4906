// The dialog for choosing a folder among those that the server was given.

import { byId, make, nameTag } from "./dom.js";
import { get } from "./requests.js";
import { attempt, send } from "./store.js";

export async function pickFolder(id) {
  const here = await attempt(() => get("folders", id ? { id } : {}));
  if (!here) return;
  const entry = (target, text) => make("li", {}, make("button", { onclick: () => pickFolder(target) }, nameTag(text)));
  byId("picker-path").textContent = here.path;
  byId("picker-folders").replaceChildren(
    ...(here.above ? [entry(here.above, "↑ Up one folder")] : []),
    ...here.folders.map((folder) => entry(folder.id, folder.name)),
  );
  byId("picker-open").disabled = !here.id;
  byId("picker-form").onsubmit = () => send("open", { id: here.id });
  if (!byId("picker").open) byId("picker").showModal();
  (here.folders.length ? byId("picker-folders").querySelector("button") : byId("picker-open")).focus();
}
