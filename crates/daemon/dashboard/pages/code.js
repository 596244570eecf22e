// A project's goals, and the graph of its calls.

import { call, read } from "../api.js";
import { advice, badge, card, choice, columns, detail, h, opener, rows, text } from "../elements.js";
import { graph } from "../graph.js";
import { action, region } from "../live.js";

/** Its last two parts, which tell it from its neighbours. @param {string} symbol */
const short = (symbol) => symbol.split(/(?<=\.|::)/).slice(-2).join("");

/** @param {string} project */
function map(project) {
  const around = h("div", {});
  /** @param {Call[]} calls @returns {Branch[]} */
  const branches = (calls) =>
    [...new Map(calls.map((it) => [it.symbol, it])).values()].map(({ symbol, guess }) => ({
      label: short(symbol),
      open: () => centre(symbol),
      unsure: guess,
      beyond: [],
    }));
  /** @param {string} symbol */
  function centre(symbol) {
    const load = () => Promise.all([read("code_callers", { project, symbol }), read("code_callees", { project, symbol })]);
    const draw = (/** @type {Call[][]} */ [callers, callees]) =>
      card(`What calls ${symbol}, and what it calls`, graph(short(symbol), branches(callers), branches(callees)), detail("A dashed line is a guess."));
    around.replaceChildren(region(load, draw));
    around.scrollIntoView({ block: "nearest" });
  }
  const field = h("input", { type: "search", placeholder: "A function or class", "aria-label": "Symbol" });
  field.addEventListener("change", () => field.value.trim() && centre(field.value.trim()));

  const goals = region(
    () => read("code_goals", { project }),
    (all) =>
      card(
        "Top goals",
        rows(all, "Nothing needs doing.", ({ id, task, evidence, priority, decision }) => [
          [text(task), detail(`priority ${priority.toFixed(1)}`, evidence[0])],
          decision ? badge(decision, "good") : action("Accept", () => call("code_goal_accept", { project, id })),
          action("Dismiss", () => call("code_goal_dismiss", { project, id })),
        ]),
      ),
  );
  const spots = region(
    () => read("code_hotspots", { project }),
    (all) => {
      if (all.length && !around.firstChild) centre(all[0].symbol);
      return card(
        "Hot spots",
        rows(all, "No functions.", (it) => [
          [opener(it.symbol, () => centre(it.symbol)), detail(`complexity ${it.complexity}`, `callers: ${it.callers}`)],
        ]),
      );
    },
  );
  return [field, around, columns(goals, spots)];
}

export const code = () =>
  region(
    async () => (await read("code_projects")).map((it) => it.name),
    (names) => {
      if (!names.length) return card("No projects", h("p", {}, advice("`meshnode world scan` maps the one that you are in.")));
      const shown = h("div", { class: "stack" }, map(names[0]));
      return [h("div", {}, choice("Project", names, names[0], (name) => shown.replaceChildren(...map(name)))), shown];
    },
  );
