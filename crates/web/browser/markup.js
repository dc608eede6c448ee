// Users' markup stays text, and other sites get nowhere, on a server with --local.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";

import { fixture, scenario, url } from "./browser.js";

const MARKUP = "<img id=injected src=x";

await scenario(async (user) => {
  const { page } = user;
  const showsAsText = async (within) => {
    await user.sees(MARKUP, within);
    assert.equal(await page.locator("#injected").count(), 0, within);
  };

  await page.goto(`${url}/auth/token?token=${process.env.TOKEN}`);
  await user.follow("Submit a workflow");
  const assets = await page.locator("body").getAttribute("data-assets");
  await page.getByLabel("Manifest").fill(fixture("markup.yaml").replace("ASSETS", assets));
  await page.getByRole("button", { name: "Submit" }).click();
  await user.sees("Succeeded", "#title .status");
  const address = page.url();

  await showsAsText("#graph");
  await page.locator("#graph").getByRole("link", { name: /^say\(/ }).click();
  await showsAsText("#panel pre");
  await user.audits("node");
  const download = await page.getByRole("link", { name: "Download bare" }).getAttribute("href");
  for (const artifact of ["packed", "bare"]) {
    await user.follow(`Preview ${artifact}`);
    await showsAsText("#panel .lines");
    await user.follow("Back");
  }
  await page.keyboard.press("Escape");
  for (const [tab, within] of [["Timeline", "#timeline"], ["Nodes", "tbody"], ["Logs", ".lines"], ["YAML", ".code"], ["Details", ".facts"]]) {
    await user.tab(tab);
    await showsAsText(within);
  }
  assert.deepEqual(await page.locator("main a[target]").allInnerTexts(), ["https://example.com/runbook"]);
  await page.getByRole("button", { name: "Resubmit" }).click();
  assert.match(await page.getByRole("dialog").getByLabel("text").inputValue(), /^<\/textarea>/);
  await page.goto(`${url}/workflows?q=mark`);
  await showsAsText("tbody");
  await page.goto(`${url}/search?q=${encodeURIComponent(`">${MARKUP}>`)}`);
  assert.equal(await page.locator("#injected").count(), 0);

  // The browser refuses a script that got into a page, and one in an artifact.
  const inject = () => document.head.append(Object.assign(document.createElement("script"), { text: "window.ran = 1" }));
  await user.refused("Content Security Policy", () => page.evaluate(inject));
  assert.equal(await page.evaluate(() => window.ran), undefined);
  const policy = (await page.request.get(new URL(download, url).href)).headers()["content-security-policy"];
  assert.match(policy, /sandbox/);
  assert.doesNotMatch(policy, /allow-scripts|script-src/);

  // An artifact that poses as one of our pages stays in its sandbox even if a login leads to it, and logs nobody out.
  const reader = await page.context().newPage();
  await reader.goto(`${url}/login?return_url=${download.replace(/bare$/, "posing")}`);
  await reader.getByLabel("Token").fill(process.env.TOKEN);
  const answers = Promise.all([
    reader.waitForResponse((reply) => reply.url().endsWith("/posing") && reply.request().isNavigationRequest()),
    reader.waitForResponse(/auth\/logout/),
  ]);
  await reader.keyboard.press("Enter");
  assert.equal((await answers)[1].status(), 403);
  await reader.close();

  // Another port is another origin, to which the browser still sends the cookie.
  const other = createServer((_, reply) => reply.end("<!doctype html>")).listen(0, "127.0.0.1");
  await once(other, "listening");
  const stranger = await page.context().newPage();
  await stranger.goto(`http://127.0.0.1:${other.address().port}`);
  await stranger.evaluate(async ([target, api]) => {
    const attempts = [
      [target, { method: "POST", mode: "no-cors", body: "[]" }],
      [target, { method: "POST", headers: { "content-type": "application/json" }, body: "[]" }],
      [api, { method: "DELETE" }],
    ];
    for (const [address, how] of attempts) await fetch(address, { credentials: "include", ...how }).catch(() => {});
  }, [`${address}?do=delete`, address.replace("/workflows/", "/api/v1/workflows/")]);
  await stranger.close();
  other.close().closeAllConnections();
  await page.goto(`${address}?do=delete`);
  await user.sees("Succeeded", "#title .status");

  await user.confirm("Delete");
  await user.sees("No workflows yet");
  await user.audits("empty");
  await user.refused("status of 404", () => page.goto(address));
  await user.audits("not-found");
});
