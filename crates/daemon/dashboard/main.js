// Signs in, shows the page that the address names, and keeps it up to date.

import { follow, read, SignedOut, signIn } from "./api.js";
import { advice, badge, card, choice, h, nodes } from "./elements.js";
import { refresh, region } from "./live.js";
import { code } from "./pages/code.js";
import { conversations } from "./pages/conversations.js";
import { household } from "./pages/household.js";
import { identity } from "./pages/identity.js";
import { jobs } from "./pages/jobs.js";
import { memory } from "./pages/memory.js";
import { timeline } from "./pages/timeline.js";
import { waiting } from "./pages/waiting.js";

const PAGES = Object.entries({
  Household: household,
  Memory: memory,
  Timeline: timeline,
  Identity: identity,
  Conversations: conversations,
  Jobs: jobs,
  Code: code,
  Waiting: waiting,
});

/** @type {(selector: string, ...children: Child[]) => void} */
const put = (selector, ...children) => document.querySelector(selector)?.replaceChildren(...nodes(children));

/** @param {number} milliseconds */
const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));

/** @param {string} title */
const address = (title) => `#${title.toLowerCase()}`;

function show() {
  const [title, page] = PAGES.find(([title]) => address(title) === location.hash) ?? PAGES[0];
  document.title = `${title} · meshnode`;
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  put("nav", PAGES.map(([it]) => h("a", { href: address(it), "aria-current": it === title && "page" }, it)));
  put("main", h("h1", {}, title), page());
}

function offerTheme() {
  const { dataset } = document.documentElement;
  dataset.theme = localStorage.getItem("theme") ?? "";
  document.querySelector("#theme")?.addEventListener("click", () => {
    const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.setItem("theme", (dataset.theme = isDark ? "light" : "dark"));
  });
}

function offerAgents() {
  const load = async () => ({
    names: (await read("agents", { agent: null })).filter((it) => !it.retired).map((it) => it.name),
    chosen: sessionStorage.getItem("agent") ?? (await read("identity_show")).agent,
  });
  /** @param {string} name */
  const choose = (name) => (sessionStorage.setItem("agent", name), show());
  put("#agent", region(load, ({ names, chosen }) => names.length > 1 && choice("Agent", names, chosen, choose)));
}

/** Runs until the session ends. A burst of events makes one refresh, and a hidden tab makes none. */
async function keepUp() {
  let [isStale, isBusy] = [false, false];
  async function heard() {
    isStale = true;
    if (isBusy || document.hidden) return;
    for (isBusy = true; isStale; await pause(500)) {
      isStale = false;
      await refresh();
    }
    isBusy = false;
  }
  document.addEventListener("visibilitychange", heard);
  for (;;) {
    // The stream's keep-alives bring the refreshes that show a device going offline.
    const ended = await follow(() => (put("#link", badge("live", "good")), heard())).catch((error) => error);
    if (ended instanceof SignedOut) throw ended;
    put("#link", badge("no daemon", "bad"));
    await pause(2000);
  }
}

/** @param {string} hash */
const codeIn = (hash) => new URLSearchParams(hash.slice(1)).get("code");

offerTheme();
addEventListener("hashchange", () => {
  if (codeIn(location.hash)) return location.reload();
  show();
  document.querySelector("main")?.focus();
});
try {
  const given = codeIn(location.hash);
  if (given) {
    history.replaceState(null, "", "/");
    await signIn(given);
  }
  show();
  offerAgents();
  await keepUp();
} catch {
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  ["nav", "#agent", "#link"].forEach((part) => put(part));
  const how = "Run `meshnode dashboard` on this device. A link works once, and a session ends after a day or when the daemon stops.";
  put("main", card("Sign in", h("p", {}, advice(how))));
}
