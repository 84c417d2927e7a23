// Prints how long a report takes to open and to repaint, and what it counts.
//
// usage: node timing.cjs REPORT RUNS

const { open, painted, withPage } = require("./chromium.cjs");

const [report, runs] = process.argv.slice(2);
const COUNTS = ["Kernels", "Copies and memsets", "API calls", "Traced calls"];

async function milliseconds(work) {
  const begin = performance.now();
  await work();
  return performance.now() - begin;
}

async function main() {
  const seen = { opening_ms: [], painting_ms: [] };
  // Each run has a browser of its own, which has compiled and cached nothing.
  for (let run = 0; run < Number(runs); run++) {
    await withPage({}, async (page) => {
      seen.opening_ms.push(await milliseconds(() => open(page, report)));
      for (const key of "wwwsss") {
        const step = () => page.keyboard.press(key).then(() => painted(page));
        seen.painting_ms.push(await milliseconds(step));
      }
      const cards = (await page.locator(".card").allInnerTexts()).map((it) =>
        it.split("\n"),
      );
      const counts = cards.filter(([label]) => COUNTS.includes(label));
      seen.events = counts.reduce(
        (sum, [, count]) => sum + Number(count.replaceAll(",", "")),
        0,
      );
      seen.has_path = await page.isVisible("#path-choice");
    });
  }
  console.log(JSON.stringify(seen));
}

main();
