// Drives Chromium for the Rust tests: one JSON request a line in, one JSON answer a line out.
// Tests run side by side, so each answer names its page.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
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
const browser = await chromium.launch({
  executablePath,
  args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"],
});

/** @type {Map<string, { page: Page, faults: string[] }>} Faults are script errors, breaches of the content security policy, and requests for other hosts. */
const pages = new Map();

/** @param {import("playwright-core").BrowserContextOptions} options */
async function open(options) {
  const context = await browser.newContext(options);
  context.setDefaultTimeout(DEADLINE_MS);
  const page = await context.newPage();
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
  page.on("request", (request) => {
    if (!["127.0.0.1", "localhost", ""].includes(new URL(request.url()).hostname)) faults.push(`outside request: ${request.url()}`);
  });
  return { page, faults };
}

/** @type {Record<string, (page: Page, ...rest: string[]) => Promise<unknown>>} */
const actions = {
  close: (page) => page.context().close(),
  goto: async (page, url) => void (await page.goto(url)),
  url: async (page) => page.url(),
  click: (page, selector) => page.locator(selector).click(),
  clickAt: async (page, selector) => {
    const { x = 0, y = 0, width = 0, height = 0 } = (await page.locator(selector).boundingBox()) ?? {};
    await page.mouse.click(x + width / 2, y + height / 2);
  },
  clickTwice: async (page, selector, pause) => {
    await page.locator(selector).click({ trial: true });
    const { x = 0, y = 0, width = 0, height = 0 } = (await page.locator(selector).boundingBox()) ?? {};
    const click = () => page.mouse.click(x + width / 2, y + height / 2);
    await Promise.all([click(), sleep(Number(pause)).then(click)]);
  },
  pressTwice: async (page, key, pause) => void (await Promise.all([page.keyboard.press(key), sleep(Number(pause)).then(() => page.keyboard.press(key))])),
  delay: async (page, latency) => {
    const network = await page.context().newCDPSession(page);
    await network.send("Network.enable");
    await network.send("Network.emulateNetworkConditions", { offline: false, latency: Number(latency), downloadThroughput: -1, uploadThroughput: -1 });
  },
  offline: (page, isOffline) => page.context().setOffline(isOffline === "true"),
  reload: async (page) => void (await page.reload()),
  back: async (page) => void (await page.goBack()),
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
    const { violations } = await page.evaluate("axe.run({ preload: false, resultTypes: ['violations'] })");
    return violations
      .filter(({ impact }) => impact === "serious" || impact === "critical")
      .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
  },
};

/** @param {{ action: string, page: string, args: string[] }} request */
async function answer({ action, page: id, args }) {
  const opened = pages.get(id);
  try {
    if (action === "open") return void pages.set(id, await open(JSON.parse(args[0])));
    if (!opened) throw new Error("This page never opened.");
    const value = await actions[action](opened.page, ...args);
    if (opened.faults.length) throw new Error(opened.faults.splice(0).join("\n"));
    return { value };
  } catch (error) {
    const shown = await opened?.page.locator("body").innerText({ timeout: 2000 }).catch(String);
    return { error: `${error}\nThe page at ${opened?.page.url()} shows:\n${shown}` };
  }
}

// The last pages close as the tests end, when nobody reads the answers any more.
process.stdout.on("error", () => {});
for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  void answer(request).then((result) => console.log(JSON.stringify({ page: request.page, ...result })));
}
await browser.close();
