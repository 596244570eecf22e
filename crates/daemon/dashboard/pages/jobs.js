// Jobs, with their runs and logs.

import { call, leftOut, read } from "../api.js";
import { badge, card, detail, dialog, facts, h, notShown, opener, rows, when } from "../elements.js";
import { action, region } from "../live.js";

/** Spells out the characters that could hide part of what is approved. @param {string} given */
const visible = (given) =>
  given.replace(/[^\P{C}\n\t]|[\p{Zl}\p{Zp}]/gu, (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`);

/** @param {unknown} value */
const exact = (value) => h("code", { class: "text" }, visible(JSON.stringify(value)));

/** @param {Job} job */
export const waitsHere = (job) => job.devices.some((it) => it.here && !it.approved);

/** @param {Run} run */
const outcome = (run) => badge(run.outcome, !run.ended ? "other" : run.code === 0 ? "good" : "warn");

/** All that an approval covers. @param {Outputs["job_show"]} job */
const definition = (job) => [
  facts({
    [job.script ? "Arguments" : "Command"]: job.command.length > 0 && exact(job.command),
    "Made by": job.agent,
    Script: job.script,
    Directory: job.dir && exact(job.dir),
    Environment: Object.keys(job.env).length > 0 && exact(job.env),
    Secrets: job.secrets.join(", "),
    Schedule: job.described ? `${job.described} (${job.cron}, ${job.tz})` : job.at ? when(job.at) : job.type,
    On: job.on,
    "Time-out": job.timeout === null ? "none" : `${job.timeout} seconds`,
    "Missed runs": job.missed === "skip" ? "skipped" : "made up for once",
    Overlap: job.overlap && "runs may overlap",
  }),
  job.script_text && h("pre", {}, visible(job.script_text)),
];

/** It is not live, so that no edit can arrive between the reading and the click. @param {string} name */
export function review(name) {
  const still = region(
    () => read("job_show", { name }),
    (job) => [
      definition(job),
      h("div", { class: "actions" }, action("Approve on this device", () => call("job_approve", { name, digest: job.digest }).then(() => shown.close()))),
    ],
  );
  still.classList.add("still");
  const shown = dialog(h("h2", {}, name), still);
}

/** @param {string} name */
function open(name) {
  const load = () => Promise.all([read("job_show", { name }), read("job_logs", { name })]);
  dialog(
    h("h2", {}, name),
    region(load, ([job, log]) => [
      definition(job),
      h(
        "div",
        { class: "actions" },
        waitsHere(job)
          ? h("button", { click: () => review(name) }, "Review")
          : job.type !== "persistent" && action("Run now", () => call("job_run", { name })),
        job.state === "paused" ? action("Resume", () => call("job_resume", { name })) : action("Pause", () => call("job_pause", { name })),
      ),
      h("h2", {}, "Latest runs"),
      rows(job.runs, "None yet.", (run) => [[when(run.started), detail(run.device)], outcome(run)], leftOut(job)),
      log.lines.length > 0 && [h("h2", {}, "Log"), h("pre", {}, log.lines.join("\n")), notShown(leftOut(log))],
    ]),
  );
}

export const jobs = () =>
  region(
    () => read("jobs"),
    (all) =>
      card(
        "Across the household",
        rows(all, "None yet. Try `meshnode job add`.", (job) => [
          [opener(job.name, () => open(job.name)), detail(job.described, `on ${job.on}`, job.state !== "paused" && job.next && `next ${when(job.next)}`)],
          job.last && outcome(job.last),
          waitsHere(job) ? badge("waits for approval", "warn") : badge(job.state),
        ]),
      ),
  );
