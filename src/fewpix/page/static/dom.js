// Small helpers. Users' text only ever enters the page as text nodes and attribute values.

export const byId = (id) => document.getElementById(id);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const number = (count) => count.toLocaleString("en");
export const pictureAddress = (id, side) => `/page/picture?id=${id}&side=${side}`;

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child !== null && child !== false));
  return element;
}

async function checked(request) {
  const response = await request.catch(() => {
    throw new Error("fewpix is not answering. Start it again with: fewpix serve");
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(typeof detail === "string" ? detail : `fewpix could not do that (${response.status}).`);
}

export async function get(route, query = {}) {
  return (await checked(fetch(`/page/${route}?${new URLSearchParams(query)}`))).json();
}

export async function post(route, body = {}) {
  const json = { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  return (await checked(fetch(`/page/${route}`, { method: "POST", ...(body instanceof FormData ? { body } : json) }))).json();
}

export async function download(route, name) {
  const href = URL.createObjectURL(await (await checked(fetch(`/page/${route}`))).blob());
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
