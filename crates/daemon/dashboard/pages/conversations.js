// Chats with the agent, and the messages that it has answered.

import { read } from "../api.js";
import { badge, card, columns, detail, dialog, h, opener, rows, text, when } from "../elements.js";
import { region } from "../live.js";

/** @param {string | null} name */
const title = (name) => name ?? "Single questions";

/** @param {string | null} name */
function open(name) {
  const draw = (/** @type {Exchange[]} */ all) =>
    rows(all, "Nothing was said.", (it) => [
      [h("p", {}, h("strong", {}, text(it.message))), h("p", {}, text(it.text)), detail(when(it.time), it.device, it.model)],
    ]);
  dialog(h("h2", {}, `${title(name)}: the latest exchanges`), region(() => read("conversation_show", { name, limit: 50 }), draw));
}

export const conversations = () =>
  region(
    () => Promise.all([read("conversations"), read("messages")]),
    ([chats, messages]) =>
      columns(
        card(
          "Latest messages",
          rows(messages, "None yet. Try `meshnode message send`.", (it) => [
            [
              detail(`${it.from} to ${it.to}`, when(it.time), it.trouble),
              h("p", {}, h("strong", {}, text(it.text))),
              it.answers.map((answer) => h("p", {}, text(answer.text))),
            ],
            badge(it.status, it.trouble ? "warn" : "faint"),
          ]),
        ),
        card(
          "Chats",
          rows(chats, "None yet. Try `meshnode chat`.", (it) => [
            [opener(title(it.name), () => open(it.name)), detail(when(it.last), `exchanges: ${it.exchanges}`)],
          ]),
        ),
      ),
  );
