// Whatever waits for the owner.

import { call, read } from "../api.js";
import { advice, badge, card, detail, h, rows, text, when } from "../elements.js";
import { action, region } from "../live.js";
import { review, waitsHere } from "./jobs.js";
import { versions } from "./memory.js";

/**
 * @template Item
 * @param {string} title
 * @param {Item[]} items
 * @param {(item: Item) => [Child, ...Child[]]} row
 */
const section = (title, items, row) => (items.length ? [card(title, rows(items, "", row))] : []);

export const waiting = () =>
  region(
    () => Promise.all([read("jobs"), read("suggestions"), read("messages_held"), read("erase_held"), read("conflicts")]),
    ([jobs, suggestions, files, erases, conflicts]) => {
      const all = [
        ...section("Jobs to approve", jobs.filter(waitsHere), ({ name, described }) => [
          [name, detail(described)],
          h("button", { click: () => review(name) }, "Review"),
        ]),
        ...section("Suggested memories", suggestions, ({ id, kind, text: said, sources }) => [
          [text(said), sources.map((source) => detail(`from: ${source.text}`))],
          badge(kind, "other"),
          action("Accept", () => call("suggestion_accept", { id })),
          action("Dismiss", () => call("suggestion_dismiss", { id })),
        ]),
        ...section("Files in the inbox", files, (it) => [[h("code", {}, it.file), detail(it.reason)]]),
        ...section("Other devices' erases", erases, (it) => [
          [h("code", {}, it.id), detail(it.device, `held until ${when(it.due)}`), advice("See `meshnode erase --help`.")],
        ]),
        ...conflicts.map(versions),
      ];
      return all.length ? all : card("Nothing waits for you", detail("Jobs to approve, suggestions, held messages, erases and conflicts appear here."));
    },
  );
