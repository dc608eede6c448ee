// A browser on one server. The tests in crates/tiphys/tests/it/server/pages.rs set the server up and run a scenario.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";

import axe from "axe-core";
import { chromium } from "playwright-core";

/** Only keeps a broken page from hanging the tests. */
const [PATIENCE, PATIENCE_IN_ALL] = [180_000, 1_200_000];

export const { TIPHYS_URL: url, TIPHYS_SCREENSHOTS: screenshots } = process.env;

export function run(program, ...words) {
  return execFileSync(program, words, { encoding: "utf8" });
}

export function fixture(name) {
  return readFileSync(new URL(`fixtures/${name}`, import.meta.url), "utf8");
}

export function launch() {
  return chromium.launch({ executablePath: process.env.CHROMIUM ?? run("sh", "-c", "command -v chromium").trim() });
}

/** Fails if the console shows an error, which a breach of the content security policy also causes. */
export async function scenario(steps) {
  const browser = await launch();
  const context = await browser.newContext({ ignoreHTTPSErrors: true, viewport: { width: 1440, height: 860 } });
  const page = await context.newPage();
  const errors = [];
  setTimeout(() => browser.close(), PATIENCE_IN_ALL).unref();
  context.setDefaultTimeout(Number(process.env.TIPHYS_PATIENCE ?? PATIENCE));
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  page.on("pageerror", (error) => errors.push(error.stack));
  page.on("dialog", (dialog) => errors.push(`a script opened a dialog: ${dialog.message()}`));
  try {
    await steps(new User(page, errors));
    assert.deepEqual(errors, []);
  } catch (error) {
    console.error(page.url(), errors, await page.locator("body").innerText());
    if (screenshots) await page.screenshot({ path: `${screenshots}/failed.png` });
    throw error;
  } finally {
    await browser.close();
  }
}

class User {
  constructor(page, errors) {
    Object.assign(this, { page, errors });
  }

  async logIn(name, password) {
    await this.page.getByLabel("User name").fill(name);
    await this.page.getByLabel("Password").fill(password);
    await this.page.keyboard.press("Enter");
    await this.page.getByLabel("Log out").waitFor();
  }

  /** Presses a button that asks first, fills in its dialog, and agrees. */
  async confirm(label, fill = async () => {}, within = "main") {
    await this.page.locator(within).getByRole("button", { name: label, exact: true }).first().click();
    const dialog = this.page.getByRole("dialog");
    await fill(dialog);
    await dialog.getByRole("button", { name: label, exact: true }).click();
    await dialog.waitFor({ state: "hidden" });
  }

  /** Changes a part of an editor's text, and sends it. */
  async edit(label, part, replacement, verb = "Save") {
    const editor = this.page.getByLabel(label, { exact: true });
    await editor.fill((await editor.inputValue()).replace(part, replacement));
    await this.page.getByRole("button", { name: verb }).click();
  }

  /** Waits for the new page, since the old one may have a button of the same name. */
  async follow(name) {
    await this.page.getByRole("link", { name, exact: typeof name === "string" }).first().click();
    await this.page.locator("html:not([data-loading])").waitFor({ state: "attached" });
  }

  async tab(name, within = "main > .heading") {
    await this.page.locator(`${within} .tabs`).getByRole("link", { name, exact: true }).click();
    await this.sees(name, `${within} .tabs [aria-current]`);
  }

  sees(text, within = "main") {
    return this.page.locator(within).filter({ hasText: text }).first().waitFor();
  }

  /** For a step that must cause one error in the console, with this text. */
  async refused(text, step) {
    await Promise.all([this.page.waitForEvent("console", (message) => message.text().includes(text)), step()]);
    this.errors.splice(this.errors.findIndex((error) => error.includes(text)), 1);
  }

  /** Has axe-core audit what is shown. Colours are all that the dark theme changes. */
  async audits(name) {
    if (screenshots) await this.page.locator("#signals > :not([id])").evaluateAll((toasts) => toasts.forEach((it) => it.remove()));
    await this.page.evaluate(`window.axe || (() => { ${axe.source} })(); 0`);
    for (const [colorScheme, options] of [["dark", { runOnly: ["color-contrast"] }], ["light", {}]]) {
      await this.page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
      if (screenshots) await this.page.screenshot({ path: `${screenshots}/${name}-${colorScheme}.png` });
      const { violations } = await this.page.evaluate((options) => window.axe.run(options), options);
      const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
      const findings = serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
      assert.deepEqual(findings, [], `${name}, ${colorScheme}`);
    }
  }
}
