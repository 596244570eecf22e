// The pieces that pages are made of. Strings only ever become text nodes and attribute values.

import { leftOut } from "./api.js";

/**
 * @template {Element} Made
 * @param {Made} element
 * @param {Attributes} attributes Functions among them listen for the event of that name.
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false) element.setAttribute(name, String(value));
  }
  element.append(...nodes(children));
  return element;
}

/**
 * @param {Child} child
 * @returns {(Node | string)[]}
 */
export const nodes = (child) => (Array.isArray(child) ? child.flatMap(nodes) : child ? [child] : []);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export const h = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes: Attributes, ...children: Child[]) => SVGElement} */
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {(title: string, ...children: Child[]) => HTMLElement} */
export const card = (title, ...children) => h("section", { class: "card" }, h("h2", {}, title), children);

/** @type {(main: Child, beside: Child) => HTMLElement} */
export const columns = (...sides) =>
  h("div", { class: "columns" }, sides.map((side) => h("div", { class: "stack" }, side)));

/** @type {(label: string, tone?: Tone) => HTMLElement} */
export const badge = (label, tone = "faint") => h("span", { class: `badge ${tone}` }, label);

/** @type {(stored: string) => HTMLElement} */
export const text = (stored) => h("span", { class: "text" }, stored);

/** The product's own words, whose commands stand between backticks. @param {string} words */
export const advice = (words) => words.split("`").map((part, at) => (at % 2 ? h("code", {}, part) : part));

/** @type {(...parts: (string | null | undefined | false)[]) => HTMLElement} */
export const detail = (...parts) => h("small", {}, parts.filter(Boolean).join(" · "));

/** @type {(label: Child, click: () => void) => HTMLElement} */
export const opener = (label, click) => h("button", { class: "open", click }, label);

/** @type {(share: number, label: string) => HTMLElement} */
export const bar = (share, label) => h("progress", { value: share, "aria-label": label });

/** @param {string | number} time */
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });

/**
 * A list. Each row is what it says, and then what stands at its end.
 * @template Item
 * @param {Item[]} items
 * @param {string} none What to say if there are no items.
 * @param {(item: Item) => [Child, ...Child[]]} row
 * @param {number} more How many items are not shown.
 */
export function rows(items, none, row, more = leftOut(items)) {
  const lines = items.map(row).map(([said, ...end]) => h("li", {}, h("div", {}, said), end));
  if (!lines.length) return h("p", { class: "faint" }, advice(none));
  const list = h("ul", { class: "rows" }, lines);
  return more > 0 ? h("div", {}, list, notShown(more)) : list;
}

/** @param {number} count */
export const notShown = (count) => count > 0 && h("p", { class: "faint" }, `${count.toLocaleString()} more not shown.`);

/** Names with their values, less those that have none. @param {Record<string, Child>} named */
export function facts(named) {
  const given = Object.entries(named).filter(([, value]) => nodes(value).length);
  return h("dl", {}, given.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}

/** @param {Record<string, string | number>} named */
export function figures(named) {
  const cards = Object.entries(named).map(([name, value]) =>
    h("div", { class: "card" }, h("small", {}, name), h("strong", {}, value.toLocaleString())),
  );
  return h("div", { class: "figures" }, cards);
}

/** @type {(label: string, options: string[], chosen: string, choose: (option: string) => void) => HTMLElement} */
export function choice(label, options, chosen, choose) {
  const all = options.map((option) => h("option", { value: option, selected: option === chosen }, option));
  /** @type {HTMLSelectElement} */
  const select = h("select", { "aria-label": label, change: () => choose(select.value) }, all);
  return select;
}

/** Shows `children` over the page. @param {Child[]} children */
export function dialog(...children) {
  const close = h("button", { click: () => element.close() }, "Close");
  /** @type {HTMLDialogElement} */
  const element = h("dialog", { class: "card", close: () => element.remove() }, close, children);
  document.body.append(element);
  element.showModal();
  return element;
}
