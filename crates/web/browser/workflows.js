// A day with a pipeline, on a cluster.

import assert from "node:assert/strict";

import { fixture, run, scenario, url } from "./browser.js";

await scenario(async (user) => {
  const { page } = user;
  const node = (label) => page.locator("#graph").getByRole("link", { name: label, exact: true });

  await page.goto(`${url}/workflow-templates`);
  await user.audits("login");
  await user.logIn("admin", process.env.PASSWORD);
  await user.sees("No template found");

  await user.follow("New template");
  await page.getByLabel("Manifest").fill(fixture("pipeline.yaml").replace("template: publish", "template: publsh"));
  await page.getByRole("button", { name: "Create" }).click();
  await user.sees(/Did you mean publish.*Line 23/, "[data-problem]");
  await user.sees("23", "#editor .numbers .bad");
  await user.audits("editor");
  await page.getByLabel("Manifest").fill(fixture("pipeline.yaml"));
  await page.getByRole("button", { name: "Create" }).click();

  await page.getByLabel("target").selectOption("nowhere");
  await user.audits("template");
  await page.getByRole("button", { name: "Submit" }).click();

  await node("train, Running").click();
  await user.sees("3/10", "#panel .meter");
  const pod = await page.locator("#panel .facts > div", { hasText: /^Pod/ }).locator("dd").innerText();
  const letPass = (epoch) => run("kubectl", "exec", pod, "-c", "main", "--", "touch", `/tmp/past-${epoch}`);
  await user.tab("Logs", "#panel");
  await user.sees("epoch 3", ".lines .ink6");
  letPass(3);
  await user.sees("epoch 7", ".lines");
  await node("train, Running").filter({ hasText: "7/10" }).waitFor();
  await node("review, Suspended").waitFor();
  await user.sees("publish", "#graph .ahead");
  await user.audits("run");
  await page.getByPlaceholder("Search the lines").fill("EPOCH 2");
  await user.sees("1 matching line");
  assert.equal(await page.locator(".lines > div:visible").count(), 1);
  await user.tab("Events", "#panel");
  await user.sees("Scheduled", "#panel");
  await user.tab("Pod", "#panel");
  await user.sees("kind: Pod", "#panel");
  await page.keyboard.press("Escape");
  await page.locator("#panel").waitFor({ state: "detached" });
  await user.audits("graph");

  await user.follow("Fold verify");
  await node("schema, Succeeded").waitFor({ state: "detached" });
  await user.confirm("Approve", async (dialog) => {
    await dialog.getByLabel("audience").selectOption("everyone");
    await user.audits("approval");
  });
  letPass(7);

  await user.sees("publish failed", ".notice");
  await user.follow("publish");
  await user.sees("publishing to nowhere for everyone", ".lines");
  await user.audits("failure");
  await user.confirm("Retry", (dialog) => dialog.getByLabel("target").selectOption("warehouse"));
  await user.sees("Succeeded", "#title .status");

  await user.tab("Timeline");
  await user.sees("train", "#timeline .critical");
  assert.equal(await page.locator("#timeline .critical", { hasText: "schema" }).count(), 0);
  await user.audits("timeline");
  await user.tab("Nodes");
  await page.getByLabel("Filter by name or message").fill("clean(");
  await user.sees("3 nodes");
  await user.audits("nodes");
  await user.tab("Details");
  await user.audits("details");

  await user.follow("Cron workflows");
  await user.follow("New cron workflow");
  await page.getByRole("button", { name: "Create" }).click();
  await user.sees("06:00", ".facts");
  await user.audits("cron");
  await page.getByRole("button", { name: "Suspend" }).click();
  await user.sees("Suspended", "#title .status");

  await user.follow("Workflows");
  await user.sees("nightly-report-", "tbody");
  await user.audits("workflows");
  await page.keyboard.press("/");
  await page.keyboard.type("nightly");
  await user.sees("WorkflowTemplate", "#found");
  await user.audits("search");
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await user.sees("Succeeded", "#title .status");
  const address = page.url();

  await page.getByLabel("Log out").click();
  await page.getByText("Use a token").click();
  await page.getByLabel("Token").fill(process.env.READER_TOKEN);
  await page.keyboard.press("Enter");
  await page.getByLabel("Log out").waitFor();
  await page.goto(address);
  await user.sees("Succeeded", "#title .status");
  assert.equal(await page.locator("#actions button").count(), 0, "a reader has no buttons");
});
