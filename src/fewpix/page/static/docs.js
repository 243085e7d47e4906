// The API's documentation, drawn from its OpenAPI description.

import { byId, make } from "./dom.js";

const { paths, components } = await (await fetch("/openapi.json")).json();
const list = (entries) =>
  make("dl", {}, ...entries.flatMap(([name, { description }]) => [make("dt", {}, name), make("dd", {}, description ?? "")]));

for (const [path, methods] of Object.entries(paths)) {
  for (const [method, { description, parameters = [], responses }] of Object.entries(methods)) {
    const query = parameters.map(({ name, schema }, place) => `${place ? "&" : "?"}${name}=${schema.default}`).join("");
    const title = make("h2", {}, `${method.toUpperCase()} ${path}${query}`);
    byId("routes").append(title, make("p", {}, description), list(Object.entries(responses)));
  }
}
byId("routes").append(make("h2", {}, "A row"), list(Object.entries(components.schemas.Answer.properties)));
byId("reply").textContent = `curl -F file=@photo.jpg ${location.origin}/predict`;

byId("photos").onchange = async ({ target }) => {
  const body = new FormData();
  for (const file of target.files) body.append("file", file);
  byId("reply").textContent = JSON.stringify(await (await fetch("/predict", { method: "POST", body })).json(), null, 2);
};
