// The devices, their links, and the five pillars.

import { read } from "../api.js";
import { advice, badge, card, columns, detail, figures, h, rows, text, when } from "../elements.js";
import { region } from "../live.js";
import { memories } from "./memory.js";

/** @param {Device} it */
function presence(it) {
  if (it.standing !== "member") return badge(it.standing, "bad");
  if (it.this_device) return badge("this device", "other");
  return it.online ? badge("online", "good") : badge("offline");
}

/** @param {Device} it */
function link(it) {
  if (it.this_device) return detail(`joined ${when(it.admitted)}`);
  const route = it.path?.replace(/^direct .*/, "direct");
  const lag = it.behind === 0 ? "up to date" : it.behind !== null && `events behind: ${it.behind.toLocaleString()}`;
  return detail(route, lag, !it.online && it.last_heard && `last heard ${when(it.last_heard)}`);
}

export const household = () =>
  region(
    () => Promise.all([read("status"), read("devices"), read("list", { limit: 4 })]),
    ([status, devices, latest]) => [
      figures({ Stage: status.stage, "Memories, of all agents": status.memories, Devices: status.devices, "Signed events": status.events }),
      status.warnings.map((warning) => h("p", { class: "card warn" }, advice(warning))),
      columns(
        [
          card("Devices", rows(devices, "", (it) => [[text(it.name), link(it)], presence(it)])),
          card("Lately remembered", memories(latest)),
        ],
        card(
          "Pillars",
          rows(status.pillars, "", ({ name, state, detail: said, next }) => [
            [name, detail(said), next && h("code", {}, next)],
            badge(state, state === "active" ? "good" : "warn"),
          ]),
        ),
      ),
    ],
  );
