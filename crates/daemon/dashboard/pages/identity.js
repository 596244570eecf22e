// The agent's identity, and its vector over time.

import { leftOut, read } from "../api.js";
import { badge, card, columns, detail, facts, figures, h, rows, svg, text, when } from "../elements.js";
import { region } from "../live.js";

/** @type {[string, Tone][]} */
const PARTS = [["Cognitive", "good"], ["Emotional", "bad"], ["Adaptive", "warn"], ["Coherence", "other"]];

/** @param {number[][]} vectors Oldest first. */
function plot(vectors) {
  const x = (/** @type {number} */ step) => 30 + (step * 600) / (vectors.length - 1);
  const y = (/** @type {number} */ value) => 210 - value * 200;
  const grid = [0, 0.5, 1].map((value) => [
    svg("line", { x1: 30, x2: 630, y1: y(value), y2: y(value) }),
    svg("text", { x: 0, y: y(value) + 4 }, value.toFixed(1)),
  ]);
  const lines = PARTS.map(([, tone], part) =>
    svg("polyline", { class: tone, points: vectors.map((it, step) => `${x(step)},${y(it[part])}`).join(" ") }),
  );
  const label = `The vector over its last ${vectors.length} transitions`;
  const picture = svg("svg", { class: "plot", viewBox: "0 0 640 220", role: "img", "aria-label": label }, grid, lines);
  return card(label, picture, h("div", { class: "actions" }, PARTS.map((part) => badge(...part))));
}

export const identity = () =>
  region(
    () => Promise.all([read("identity_show"), read("identity_history", { limit: 200 })]),
    ([it, steps]) => [
      figures(Object.fromEntries(PARTS.map(([name], part) => [name, it.vector[part].toFixed(2)]))),
      steps.length > 1 && plot(steps.map((step) => step.vector)),
      columns(
        card(
          "Latest transitions",
          rows(steps.slice(-10).reverse(), "None yet. Try `meshnode identity process`.", (step) => [
            [text(step.text ?? step.rule), detail(when(step.time), step.device)],
            badge(step.mode),
          ], steps.length + leftOut(steps) - 10),
        ),
        card(it.agent, facts({ Mode: it.mode, Soul: it.soul, Bond: it.bond, DID: it.did && h("code", {}, it.did) })),
      ),
    ],
  );
