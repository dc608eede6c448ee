// Prints the median seconds from asking for each address until it shows the selector and its script answers a key.
//
//   node usable.js SELECTOR ADDRESS...

import { launch } from "./browser.js";

const ROUNDS = 11;
const [selector, ...addresses] = process.argv.slice(2);
const browser = await launch();
const page = await browser.newPage();
const times = addresses.map(() => []);

for (let round = 0; round < ROUNDS; round++) {
  for (const [index, address] of addresses.entries()) {
    await page.goto("about:blank");
    // The page before this one may still be costing the server a rendering.
    await page.waitForTimeout(500);
    await page.goto(address);
    const usableAt = await page.evaluate(async (selector) => {
      await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
      const now = performance.now();
      document.dispatchEvent(new KeyboardEvent("keydown", { key: "/" }));
      if (!document.querySelector(selector) || !document.querySelector("#finder[open]")) throw new Error("it is not usable");
      return now;
    }, selector);
    times[index].push(usableAt / 1000);
  }
}
await browser.close();
console.log(times.map((all) => all.sort((a, b) => a - b)[Math.floor(ROUNDS / 2)]).join(" "));
