// The log, each event's proof, and the state at a past moment.

import { call, read } from "../api.js";
import { badge, card, columns, detail, dialog, facts, h, opener, rows, text, when } from "../elements.js";
import { action, region } from "../live.js";

/** @param {string | null} digits */
const hash = (digits) => digits && h("code", {}, digits);

/** @param {string} id */
function proof(id) {
  const draw = (/** @type {Outputs["verify_event"]} */ { ok, problem, envelope: it, stands }) => [
    h("h2", {}, ok ? badge("verified", "good") : badge("does not verify", "bad"), " ", stands === false && badge("void", "warn")),
    problem && h("p", { class: "bad" }, problem),
    it &&
      facts({
        Change: it.body ? text(it.body.summary) : "erased",
        Rule: it.rule,
        Time: when(it.time),
        "Signed by": `${it.device}, as its event ${it.seq}`,
        Event: hash(it.event),
        Previous: hash(it.previous),
        Content: hash(it.body_hash),
        Signature: hash(it.signature),
      }),
  ];
  const shown = region(() => read("verify_event", { id }), draw);
  shown.classList.add("still");
  dialog(shown);
}

/** Folding the log is costly, so it is done once for each moment. @param {number} moment */
function past(moment) {
  const at = new Date(moment).toISOString();
  const shown = region(
    () => Promise.all([call("replay", { until: at }), read("list", { at })]),
    ([state, memories]) => [
      facts({ Events: state.events.toLocaleString(), "Memories, of all agents": state.memories.toLocaleString(), "State root": hash(state.state_root.slice(0, 16)) }),
      h("h2", {}, "The latest memories then"),
      rows(memories, "No memories yet.", (it) => [[text(it.text), detail(it.kind, when(it.time))]]),
    ],
  );
  shown.classList.add("still");
  return shown;
}

/** @param {number} founded */
function slider(founded) {
  const STEPS = 1000;
  const input = h("input", { type: "range", max: STEPS, value: STEPS, "aria-label": "Moment" });
  const [label, state] = [h("p", { class: "faint" }, "Move the slider to look back."), h("div", {})];
  let resting = 0;
  input.addEventListener("input", () => {
    const moment = founded + ((Date.now() - founded) * input.valueAsNumber) / STEPS;
    label.textContent = input.ariaValueText = when(moment);
    clearTimeout(resting);
    resting = setTimeout(() => state.replaceChildren(past(moment)), 250);
  });
  return card("The state as it was", input, label, state);
}

function events() {
  const PAGE = 50;
  let skip = 0;
  const turn = (/** @type {string} */ label, /** @type {number} */ by) => action(label, async () => (skip += by));
  return region(
    async () => ({ skipped: skip, log: await read("log", { limit: PAGE + 1, skip }) }),
    ({ skipped, log }) =>
      card(
        skipped ? `Events before the latest ${skipped.toLocaleString()}` : "Latest events",
        rows(log.slice(0, PAGE), "", (it) => [
          [it.kind === "event" ? opener(it.rule, () => proof(it.id)) : it.rule, detail(when(it.time), it.device)],
          it.void && badge("void", "warn"),
          hash(it.id.slice(0, 8)),
        ]),
        h("div", { class: "actions" }, skipped > 0 && turn("Newer", -PAGE), log.length > PAGE && turn("Older", PAGE)),
      ),
  );
}

function lookup() {
  const label = "An event's hash, or a memory's id";
  const field = h("input", { type: "search", required: true, placeholder: label, "aria-label": label });
  const submit = (/** @type {Event} */ event) => (event.preventDefault(), proof(field.value.trim()));
  return card("Check a proof", h("form", { submit }, field));
}

export function timeline() {
  const founded = async () => Math.min(...(await read("devices")).map((it) => Date.parse(it.admitted)));
  return columns([region(founded, slider), lookup()], events());
}
