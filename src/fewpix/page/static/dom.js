// Small helpers. Users' text only ever enters the page as text nodes and attribute values.

export const byId = (id) => document.getElementById(id);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const number = (count) => Math.round(count).toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

const TAIL = 6;

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child !== null && child !== undefined && child !== false));
  return element;
}

// Long names often differ only at their ends, so one that does not fit loses its middle.
export function nameTag(text) {
  const letters = [...text];
  const cut = letters.length > 2 * TAIL ? letters.length - TAIL : letters.length;
  const [head, tail] = [letters.slice(0, cut), letters.slice(cut)].map((part) => make("span", {}, part.join("")));
  return make("span", { className: "name", title: text }, head, tail);
}

// A picture, or a plain tile if it is out of reach.
export function thumbnail(id, side = 256) {
  const image = make("img", { src: `/page/picture?id=${id}&side=${side}`, alt: "", draggable: false });
  image.onerror = () => image.replaceWith(make("span", { className: "blank", title: "Its file is out of reach" }));
  return image;
}

// Replace an element's children only when `basis` has changed, so that focus and clicks in progress survive.
export function redraw(element, basis, children) {
  const text = JSON.stringify(basis);
  if (element.basis === text) return;
  const buttons = () => [...element.querySelectorAll("button")];
  const focused = buttons().indexOf(document.activeElement);
  element.basis = text;
  element.replaceChildren(...children());
  buttons()[focused]?.focus();
}

export function show(id, text) {
  const element = byId(id);
  element.hidden = !text;
  if (element.textContent !== (text || "")) element.textContent = text || "";
}
