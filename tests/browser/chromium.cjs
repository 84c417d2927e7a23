// Opens reports in a Chromium that can reach no host. xtask's browser.rs names
// the program and Playwright's package in CHROMIUM and PLAYWRIGHT.

const assert = require("node:assert/strict");
const { pathToFileURL } = require("node:url");
const { chromium } = require(process.env.PLAYWRIGHT);

/** Gives `use` a page, and fails if that logs anything, throws, or asks for anything but a report. */
async function withPage(options, use) {
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--host-resolver-rules=MAP * ~NOTFOUND",
    ],
  });
  const problems = [];
  try {
    const page = await browser.newPage({
      viewport: { width: 1280, height: 900 },
      ...options,
    });
    page.setDefaultTimeout(120_000);
    page.on("console", (message) =>
      problems.push(`${page.url()} logs: ${message.text()}`),
    );
    page.on("pageerror", (error) =>
      problems.push(`${page.url()} throws: ${error.stack}`),
    );
    page.on("request", (request) => {
      const isReport =
        request.isNavigationRequest() && /^file:.*\.html$/.test(request.url());
      if (!isReport) problems.push(`${page.url()} asks for ${request.url()}`);
    });
    await use(page);
  } finally {
    await browser.close();
    for (const problem of problems) console.error(problem);
  }
  assert.deepEqual(problems, []);
}

/** Waits until what has changed is painted. */
const painted = (page) =>
  page.evaluate(
    () =>
      new Promise((done) =>
        requestAnimationFrame(() => requestAnimationFrame(done)),
      ),
  );

async function open(page, file) {
  await page.goto(pathToFileURL(file).href);
  await painted(page);
  assert.equal(await page.getAttribute("body", "class"), "ready");
}

module.exports = { open, painted, withPage };
