// Searching, reading, correcting and forgetting memories, and settling their conflicts.

import { call, read } from "../api.js";
import { advice, badge, bar, card, columns, detail, dialog, facts, h, opener, rows, text, when } from "../elements.js";
import { graph } from "../graph.js";
import { action, refresh, region } from "../live.js";

const PAGE = 30;

/** @param {string} whole */
const opening = (whole) => whole.replace(/^(.{240}).+/su, "$1…");

/** @param {Step} step @returns {Branch} */
const branch = ({ id, memory, beyond }) => ({
  label: memory ? `${memory.kind}: ${opening(memory.text)}` : "erased, or out of view",
  open: () => memory && open(id),
  unsure: !memory || memory.forgotten,
  beyond: beyond.map(branch),
});

/** @param {Memory} memory */
function correct({ id, text: first }) {
  const field = h("textarea", { "aria-label": "Text" }, first);
  let before = first;
  const unchanged = field.value;
  async function save() {
    if (field.value === unchanged) return shown.close();
    const now = (await read("show", { id })).text;
    if (now !== before) {
      before = now;
      throw new Error(`It was changed meanwhile. Save again to replace this: ${now}`);
    }
    // A text area has only one kind of line end.
    const typed = /(?<!\r)\n/.test(first) || !first.includes("\n") ? field.value : field.value.replaceAll("\n", "\r\n");
    const { masked } = await call("edit", { id, text: typed });
    shown.close();
    if (masked?.length) dialog(h("h2", {}, "Saved, with a credential masked"), h("p", {}, advice("`meshnode edit --unmasked` keeps it.")));
  }
  const shown = dialog(h("h2", {}, "Correct"), field, h("div", { class: "actions" }, action("Save", save)));
  field.focus();
}

/** The fields of its kind, and its marks. @param {Memory} memory */
function particulars(memory) {
  const ELSEWHERE = ["id", "kind", "text", "time", "forgotten", "derived_from", "opens", "opened", "strength"];
  /** @param {unknown} value @returns {string} */
  const spelt = (value) =>
    Array.isArray(value) ? value.map(spelt).join("\n") : typeof value === "object" ? JSON.stringify(value) : String(value);
  const rest = Object.entries(memory).filter(([name, value]) => !ELSEWHERE.includes(name) && spelt(value ?? ""));
  return Object.fromEntries(rest.map(([name, value]) => [name.replaceAll("_", " "), text(spelt(value))]));
}

/** @param {string} id */
function open(id) {
  const load = () => Promise.all([read("show", { id }), read("why", { id }), read("history", { id })]);
  dialog(
    region(load, ([it, why, changes]) => [
      h("h2", {}, badge(it.kind, "other"), " ", it.forgotten && badge("forgotten", "warn")),
      h("p", {}, text(it.text)),
      facts({ ...particulars(it), written: when(it.time), on: why.device, by: why.written_by, id: h("code", {}, id) }),
      h(
        "div",
        { class: "actions" },
        h("button", { click: () => correct(it) }, "Correct"),
        it.forgotten ? action("Recover", () => call("recover", { id })) : action("Forget", () => call("forget", { id })),
      ),
      why.beyond.length + why.dependants.length > 0 && [
        h("h2", {}, "Its sources, and what rests on it"),
        graph(opening(it.text), why.beyond.map(branch), why.dependants.map(branch)),
      ],
      h("h2", {}, "History"),
      rows(changes, "", (change) => [[text(change.summary), detail(when(change.time), change.device)]]),
    ]),
  );
}

/** @type {(list: Memory[], none?: string) => HTMLElement} */
export const memories = (list, none = "Nothing yet. Try `meshnode remember`.") =>
  rows(list, none, (it) => [
    [opener(text(opening(it.text)), () => open(it.id)), detail(when(it.time), it.stack, ...it.tags)],
    badge(it.kind, "other"),
  ]);

/** @param {Conflict} conflict */
export function versions({ id, of, name, agent, field, versions }) {
  /** @param {unknown} value */
  function spelt(value) {
    if (typeof value === "string") return value;
    if (field === "forgotten") return value ? "Forget it" : "Keep it, as this device changed it";
    return name ? "(removed)" : JSON.stringify(value);
  }
  const all = rows(versions, "", ({ number, detail: about, device, time, [field]: value }) => [
    [text(spelt(value)), detail(about, device, time && when(time))],
    action("Keep this", () => call("conflict_settle", { id, keep: number })),
  ]);
  const what = name ? `${agent ? `${agent}'s` : "the"} ${of} ${name}` : field === "forgotten" ? "a memory" : `a memory's ${field}`;
  return card(`Two devices changed ${what} at once`, all);
}

export function memory() {
  const field = h("input", { type: "search", placeholder: "Search memories", "aria-label": "Search memories" });
  const forgotten = h("input", { type: "checkbox" });
  const query = () => field.value.trim();
  let limit = PAGE;
  function more() {
    limit += PAGE;
    refresh([found]);
  }
  const found = region(
    () =>
      query() && !forgotten.checked
        ? read("search", { query: query(), limit: limit + 1 })
        : read("list", { limit: limit + 1, forgotten: forgotten.checked }),
    (list) =>
      h("div", { class: "card" }, memories(list.slice(0, limit), "Nothing found."), list.length > limit && h("button", { click: more }, "More")),
  );
  let typing = 0;
  field.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(() => refresh([found]), 60);
  });
  forgotten.addEventListener("input", () => ((field.disabled = forgotten.checked), refresh([found])));
  const anxiety = region(
    () => read("anxiety"),
    ({ score, level, parts }) =>
      card(
        `Anxiety: ${score}, ${level}`,
        rows(parts, "", (it) => [[it.name, bar(it.score / 100, it.name), detail(it.detail), detail(it.advice)]]),
      ),
  );
  const conflicts = region(() => read("conflicts"), (all) => all.map(versions));
  return [field, h("label", {}, forgotten, " List the forgotten ones"), columns([conflicts, found], anxiety)];
}
