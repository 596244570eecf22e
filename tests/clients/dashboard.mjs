// Uses every page of the dashboard in Chromium. `tests/dashboard.rs` makes the household that it expects.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";

import { launch } from "./chromium.mjs";

const [chromium, meshnode, entrance, markup] = process.argv.slice(2);
const browser = await launch(chromium);
const context = await browser.newContext({ colorScheme: "light" });
context.setDefaultTimeout(60_000);
const page = await context.newPage();

const [troubles, origins] = [[], new Set()];
page.on("pageerror", (error) => troubles.push(error.message));
page.on("console", (message) => message.type() === "error" && troubles.push(`${message.text()} ${message.location().url}`));
page.on("request", (request) => origins.add(new URL(request.url()).origin));

const top = async () => ((await page.locator("dialog").count()) ? page.locator("dialog").last() : page);
async function sees(text) {
  const shown = (await top()).getByText(text).first().waitFor();
  await shown.catch(async () => assert.fail(`no "${text}" in ${await page.locator("body").innerText()} ${troubles}`));
}
const close = async () => {
  const open = await page.locator("dialog").count();
  await page.keyboard.press("Escape");
  await page.locator("dialog").nth(open - 1).waitFor({ state: "detached" });
};
/** Everything is done by keyboard. */
const press = async (name, role = "button") => (await top()).getByRole(role, { name }).first().press("Enter");
async function visit(name) {
  await press(name, "link");
  await page.getByRole("heading", { name, level: 1 }).waitFor();
  await page.locator("[aria-busy]").first().waitFor({ state: "detached" });
}

await page.goto(pathToFileURL(entrance).href);
await sees("desktop");
await sees("Pillars");
assert.equal(new URL(page.url()).hash, "");
await page.getByText("live", { exact: true }).waitFor();
execFileSync(meshnode, ["remember", "The gate squeaks"]);
await sees("The gate squeaks");

await visit("Waiting");
await sees(`Frost ${markup}`);
await press("Accept");
await page.getByText("Suggested memories").waitFor({ state: "detached" });
await press("Review");
await sees(markup);
await sees("3600 seconds");
await press("Approve on this device");
await page.getByText("Jobs to approve").waitFor({ state: "detached" });
await page.locator("li", { hasText: "Dentist on Friday" }).getByRole("button").press("Enter");
await sees("Nothing waits for you");

await visit("Memory");
await sees("Dentist on Friday");
await sees("Anxiety");
await page.getByRole("searchbox").fill("service");
await page.getByText("The gate squeaks").waitFor({ state: "detached" });
await press("It needs a service");
await press(`note: The boiler says ${markup}`);
await sees(`wrote: The boiler says`);
await press("Correct");
await page.getByRole("textbox").fill("The boiler is quiet");
const [boiler] = JSON.parse(execFileSync(meshnode, ["--json", "search", "boiler"]));
execFileSync(meshnode, ["edit", boiler.id, "The boiler hums"]);
await press("Save");
await sees("Save again to replace this: The boiler hums");
await page.locator("button[aria-busy]").waitFor({ state: "detached" });
await press("Save");
await page.getByRole("textbox").waitFor({ state: "detached" });
await close();
await sees("note: The boiler is quiet");
await press("Forget");
await sees("Recover");
await close();
await sees("Nothing found.");

const { id } = JSON.parse(execFileSync(meshnode, ["--json", "playbook", "set", "Bleed\r\nradiators", "--step", "Find the key"]));
await page.getByRole("searchbox").fill("radiators");
await press("Bleed");
await sees("Find the key");
await press("Correct");
await page.getByRole("textbox").fill(`Bleed\nthem sk-ant-api03-${"a1B2".repeat(10)}`);
await press("Save");
await page.getByText("with a credential masked").waitFor();
assert.equal(JSON.parse(execFileSync(meshnode, ["--json", "show", id])).text, "Bleed\r\nthem [masked token]");
await close();
await close();

await visit("Timeline");
await press("memory.");
await sees("verified");
await close();
await page.getByRole("searchbox").fill(id);
await page.keyboard.press("Enter");
await sees("verified");
await close();
for (let n = 0; n < 25; n++) execFileSync(meshnode, ["task", "add", `Prune row ${n}`]);
await press("Older");
await sees("charter");
await press("Newer");
await sees("Latest events");
await page.getByRole("slider").press("Home");
await sees("No memories yet.");
await page.getByRole("slider").press("End");
await sees("The gate squeaks");

await visit("Identity");
await sees(markup);
assert.equal(await page.locator("polyline").count(), 4);

await visit("Conversations");
await press("garden");
await sees(markup);
await close();

await visit("Jobs");
await press("backup");
await press("Run now");
await sees("succeeded");
await page.locator("pre", { hasText: markup }).waitFor();
await close();

await visit("Code");
await page.locator(".graph").getByText("crop.pick").waitFor();
await sees("Make the calls of crop.weigh fit");
await press("Dismiss");
await sees("Nothing needs doing.");

await page.setViewportSize({ width: 360, height: 700 });
for (const name of await page.getByRole("navigation").getByRole("link").allTextContents()) {
  await visit(name);
  assert.equal(await page.locator("html").evaluate((it) => it.scrollWidth), 360, name);
  assert.equal(await page.locator("main :is(script, img), [role=alert]").count(), 0, name);
}
const paper = () => page.locator("body").evaluate((it) => it.computedStyleMap().get("background-color").toString());
const light = await paper();
await press("Switch theme");
await page.reload();
await sees("Nothing waits for you");
assert.notEqual(await paper(), light);

assert.deepEqual(troubles, []);
assert.deepEqual([...origins], ["null", new URL(page.url()).origin]);

const late = await context.newPage();
await late.goto(pathToFileURL(entrance).href);
await late.getByText("A link works once").waitFor();
await browser.close();
