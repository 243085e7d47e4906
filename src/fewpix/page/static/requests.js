// Calls to the server. Each fails with a message that is fit to show.

import { make } from "./dom.js";

export class Unreachable extends Error {}

async function checked(request) {
  const response = await request.catch(() => {
    throw new Unreachable("fewpix is not answering. Start it again with: fewpix serve");
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(typeof detail === "string" ? detail : `fewpix could not do that (${response.status}).`);
}

const fetched = (route, query) => checked(fetch(`/page/${route}?${new URLSearchParams(query)}`));

export async function get(route, query = {}) {
  return (await fetched(route, query)).json();
}

export async function post(route, body = {}) {
  const json = { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  const request = { method: "POST", ...(body instanceof FormData ? { body } : json) };
  return (await checked(fetch(`/page/${route}`, request))).json();
}

export async function download(route, query, name) {
  const href = URL.createObjectURL(await (await fetched(route, query)).blob());
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
