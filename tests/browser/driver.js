// Drives Chromium for the Rust tests: one JSON request a line in, one JSON answer a line out.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import axe from "axe-core";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

/** Generous, because tests share a loaded machine. */
const DEADLINE_MS = 45_000;

const executablePath =
  process.env.CHROMIUM ??
  (process.env.PATH ?? "")
    .split(delimiter)
    .flatMap((folder) => ["chromium", "chromium-browser", "google-chrome"].map((name) => join(folder, name)))
    .find(existsSync);
if (!executablePath) throw new Error("Install Chromium, or set CHROMIUM to its path.");
const browser = await chromium.launch({ executablePath });

/** @type {Page[]} */
const pages = [];
/** @type {string[]} Script errors, breaches of the content security policy, and requests that left loopback. */
const faults = [];

/** @param {import("playwright-core").BrowserContextOptions} options */
async function open(options) {
  const context = await browser.newContext(options);
  context.setDefaultTimeout(DEADLINE_MS);
  await context.route(
    (url) => !["127.0.0.1", "localhost"].includes(url.hostname),
    (route) => {
      faults.push(`outside request: ${route.request().url()}`);
      return route.abort();
    },
  );
  const page = await context.newPage();
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
  return pages.push(page) - 1;
}

/** @type {Record<string, (page: Page, ...rest: string[]) => Promise<unknown>>} */
const actions = {
  goto: async (page, url) => void (await page.goto(url)),
  url: async (page) => page.url(),
  click: (page, selector) => page.locator(selector).click(),
  hover: (page, selector) => page.locator(selector).hover(),
  drag: (page, from, to) => page.locator(from).dragTo(page.locator(to)),
  fill: (page, selector, text) => page.locator(selector).fill(text),
  select: (page, selector, label) => page.locator(selector).selectOption({ label }),
  value: (page, selector) => page.locator(selector).inputValue(),
  texts: (page, selector) => page.locator(selector).allInnerTexts(),
  see: (page, selector) => page.locator(selector).filter({ visible: true }).first().waitFor(),
  gone: (page, selector) => page.locator(selector).filter({ visible: true }).first().waitFor({ state: "detached" }),
  press: (page, key) => page.keyboard.press(key),
  hold: (page, key) => page.keyboard.down(key),
  type: (page, text) => page.keyboard.type(text),
  evaluate: (page, script) => page.evaluate(script),
  screenshot: async (page, path) => void (await page.screenshot({ path, animations: "disabled" })),
  axe: async (page) => {
    await page.evaluate(axe.source);
    /** @type {import("axe-core").AxeResults} */
    const { violations } = await page.evaluate("axe.run({ preload: false })");
    return violations
      .filter(({ impact }) => impact === "serious" || impact === "critical")
      .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { action, page, args } = JSON.parse(line);
  try {
    const value = action === "open" ? await open(args[0]) : await actions[action](pages[page], ...args);
    if (faults.length) throw new Error(faults.splice(0).join("\n"));
    console.log(JSON.stringify({ value }));
  } catch (error) {
    const shown = await pages[page]?.locator("body").innerText({ timeout: 2000 }).catch(String);
    console.log(JSON.stringify({ error: `${error}\nThe page at ${pages[page]?.url()} shows:\n${shown}` }));
  }
}
await browser.close();
