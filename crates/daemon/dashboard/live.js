// Parts of the page that keep up with the log, and buttons that change it.

import { advice, h, nodes } from "./elements.js";

/** @type {WeakMap<Element, () => Promise<void>>} */
const updates = new WeakMap();

/** @param {unknown} error */
export const failure = (error) =>
  h("p", { class: "bad", role: "alert" }, advice(error instanceof Error ? error.message : String(error)));

/**
 * An element that shows what `load` gives. It is drawn again only when that differs.
 * @template Data
 * @param {() => Promise<Data>} load
 * @param {(data: Data) => Child} draw
 */
export function region(load, draw) {
  const element = h("div", { class: "region stack", "aria-busy": true }, h("p", { class: "faint" }, "Loading…"));
  const controls = () => [...element.querySelectorAll("button")];
  let [shown, latest] = ["", 0];
  async function update() {
    const turn = ++latest;
    const [seen, drawn] = await load()
      .then((data) => /** @type {const} */ ([JSON.stringify(data), () => draw(data)]))
      .catch((error) => /** @type {const} */ ([String(error), () => failure(error)]));
    if (turn !== latest) return;
    element.removeAttribute("aria-busy");
    if (seen === shown) return;
    // The keyboard stays on the control that says the same, and never slides to another item's.
    const place = (/** @type {Element} */ it) => [it.closest("li")?.textContent, it.textContent].join();
    const focused = controls().filter((it) => it === document.activeElement).map(place)[0];
    shown = seen;
    element.replaceChildren(...nodes(drawn()));
    controls().find((it) => place(it) === focused)?.focus();
  }
  updates.set(element, update);
  update();
  return element;
}

/** Brings `regions` up to date. @param {Iterable<Element>} regions */
export const refresh = (regions = document.querySelectorAll(".region:not(.still)")) =>
  Promise.all([...regions].map((element) => updates.get(element)?.()));

/**
 * A button that does `work`, and says beside itself why that failed.
 * @param {string} label
 * @param {() => Promise<unknown>} work
 */
export function action(label, work) {
  const said = h("span", {});
  async function click() {
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    said.replaceChildren();
    await work().catch((error) => said.append(failure(error)));
    await refresh();
    button.ariaBusy = null;
  }
  const button = h("button", { click }, label);
  return [button, said];
}
