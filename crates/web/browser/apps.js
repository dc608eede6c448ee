// An app drifts, is synced and is rolled back, on a cluster.

import assert from "node:assert/strict";

import { run, scenario, url } from "./browser.js";

const { APP: app, FIRST_COMMIT: first, PASSWORD: password, REPOSITORY: repository } = process.env;
const greeting = () => run("kubectl", "get", "configmap", "settings", "-o", "jsonpath={.data.greeting}");

await scenario(async (user) => {
  const { page } = user;

  // As Argo CD links to an app.
  await page.goto(`${url}/applications/${app}?resource=`);
  await user.logIn("admin", password);
  await user.sees("Synced", "#title");
  const copy = page.locator("#tree > li", { hasText: "settings" }).locator("li.copy");
  await copy.filter({ hasText: /settings-backup.*A copy.*not managed/s }).waitFor();
  assert.equal(await copy.evaluate((row) => getComputedStyle(row, "::before").borderLeftStyle), "dashed");

  run("kubectl", "patch", "configmap", "settings", "-p", '{"data": {"greeting": "<img id=injected src=x>"}}');
  await user.sees("Out of sync", "#title");
  await user.sees("settings", ".notice");
  await user.audits("app");
  await user.tab("Why");
  await user.audits("why");

  await user.follow("Sync…");
  await user.sees("<img id=injected src=x>", ".diff del");
  await user.sees("greeting: second", ".diff ins");
  assert.equal(await page.locator("#injected").count(), 0);
  await user.audits("diff");
  await user.confirm("Sync", () => user.sees("creates 0 objects, changes 1 and can prune 0", "dialog[open]"));
  await user.sees("current", '[id="entry:2"]');
  await user.sees("Synced", "#title");
  assert.equal(greeting(), "second");
  await user.audits("history");

  await user.follow("Open its graph");
  await user.sees("Succeeded", "#graph");
  await user.follow(app);
  await user.tab("History");
  await page.locator("tr", { hasText: first.slice(0, 7) }).getByRole("button", { name: "Roll back" }).click();
  await page.getByRole("dialog").getByLabel("Prune").check();
  await page.getByRole("dialog").getByRole("button", { name: "Roll back" }).click();
  await user.sees("Syncing", "#title");
  await user.tab("Why");
  await user.sees(/confirmation.*banner/, ".card");
  await user.confirm("Confirm");
  await user.tab("History");
  await user.sees("current", '[id="entry:3"]');
  await user.sees("Out of sync", "#title");
  assert.equal(greeting(), "first");

  await user.follow("Sync…");
  await user.confirm("Sync", async (dialog) => {
    await dialog.getByLabel("settings").uncheck();
    await user.audits("sync");
  });
  await user.sees(/Succeeded.*banner\s*Applied/s, ".card");
  assert.equal(greeting(), "first");

  await user.tab("Resources");
  await user.follow("web");
  await user.sees("kind: Deployment", "#panel");
  await user.audits("object");
  await user.tab("Logs", "#panel");
  await user.sees("listening", ".lines");
  const pod = page.locator("#tree .object", { has: page.getByText("Pod", { exact: true }) }).getByRole("link").first();
  const podName = await pod.innerText();
  await pod.click();
  await user.sees(podName, "#panel h2");
  await user.tab("Manifest", "#panel");
  await user.confirm("Delete", undefined, "#panel");
  await page.locator("#tree").getByText(podName).waitFor({ state: "detached" });

  await user.tab("Edit");
  await user.edit("Spec", "name: Runbook", "name: Handbook");
  await user.sees("Resources", ".tabs [aria-current]");
  await user.tab("Events");
  await user.tab("Details");
  await user.sees("Handbook", ".facts");
  await user.sees("javascript:alert(1)");
  assert.equal(await page.locator('a[href^="javascript"]').count(), 0);

  await user.follow("Applications");
  await user.sees(`${app}-eu`, "#tiles");
  await user.audits("tiles");
  await user.follow("New application");
  await user.edit("Manifest", /path: deploy(.*)https:\/\/example.com\/shop.git/s, `path: regions$1${repository}`, "Create");
  await user.sees("shop", "h1");
  await user.follow("Sets");
  await user.follow(app);
  await user.sees("Step 2", ".rollout");
  await user.audits("set");

  await user.follow("Projects");
  await user.confirm("New project", async (dialog) => {
    await dialog.getByLabel("Name").first().fill("web");
    await dialog.getByLabel("Destinations").fill("in-cluster web-*");
  });
  await user.sees("in-cluster web-*", ".facts");
  await user.audits("project");
  await user.tab("Edit");
  await user.edit("Manifest", "web-*", "shop-*");
  await user.sees("in-cluster shop-*", ".facts");

  await user.follow("Repositories");
  await user.confirm("Edit", (dialog) => dialog.getByLabel("Name").first().fill("shop"));
  await user.sees("shop", "tbody .clipped");
  await user.audits("repositories");
  await user.follow("Clusters");
  await user.confirm("Edit", (dialog) => dialog.getByLabel("Labels").fill("region=eu"));
  await user.sees("region=eu", "tbody .chip");
  await user.audits("clusters");
});
