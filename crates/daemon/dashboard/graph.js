// A graph around one thing: what leads to it on the left, and what follows from it on the right.

import { h, svg } from "./elements.js";

const [WIDTH, HEIGHT, GAP] = [220, 52, 44];

/** @type {(branches: Branch[]) => number} */
const leaves = (branches) => branches.reduce((sum, it) => sum + Math.max(1, leaves(it.beyond)), 0);

/** @type {(branches: Branch[]) => number} */
const depth = (branches) => Math.max(0, ...branches.map((it) => 1 + depth(it.beyond)));

/** @type {(label: string, left: Branch[], right: Branch[]) => HTMLElement} */
export function graph(label, left, right) {
  const height = Math.max(1, leaves(left), leaves(right)) * HEIGHT;
  const width = (depth(left) + 1 + depth(right)) * (WIDTH + GAP) - GAP;
  const picture = svg("svg", { width, height });
  /** @type {(x: number, y: number, button: HTMLElement) => void} */
  const box = (x, y, button) =>
    picture.append(svg("foreignObject", { x, y: y - HEIGHT / 2, width: WIDTH, height: HEIGHT }, button));

  /** @type {(branches: Branch[], x: number, y: number, side: number) => void} */
  function spread(branches, x, y, side) {
    let top = y - (leaves(branches) * HEIGHT) / 2;
    for (const { label, open, unsure, beyond } of branches) {
      const room = Math.max(1, leaves(beyond)) * HEIGHT;
      const [ownX, ownY] = [x + side * (WIDTH + GAP), top + room / 2];
      const start = x + (side > 0 ? WIDTH - 4 : 4);
      const [middle, end] = [start + side * (GAP / 2 + 4), start + side * (GAP + 8)];
      const d = `M${start} ${y}C${middle} ${y} ${middle} ${ownY} ${end} ${ownY}`;
      picture.append(svg("path", { d, class: unsure && "unsure" }));
      box(ownX, ownY, h("button", { title: label, click: open }, label));
      spread(beyond, ownX, ownY, side);
      top += room;
    }
  }

  const centre = depth(left) * (WIDTH + GAP);
  spread(left, centre, height / 2, -1);
  box(centre, height / 2, h("button", { title: label, "aria-current": true }, label));
  spread(right, centre, height / 2, 1);
  return h("div", { class: "graph" }, picture);
}
