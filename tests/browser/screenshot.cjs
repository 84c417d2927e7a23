// Takes a picture of a report, from its top to the end of its timeline, with
// the first event of some name filling that.
//
// usage: node screenshot.cjs REPORT PNG NAME

const { open, painted, withPage } = require("./chromium.cjs");

const [report, picture, name] = process.argv.slice(2);

withPage({ viewport: { width: 1280, height: 1200 } }, async (page) => {
  await open(page, report);
  await page.fill("#search", name);
  // The match comes with its own length to spare on either side.
  for (const key of ["Enter", "Escape", "w", "w"])
    await page.keyboard.press(key);
  await painted(page);
  const { y, height } = await page.locator("#timeline").boundingBox();
  await page.screenshot({
    path: picture,
    clip: { x: 0, y: 0, width: 1280, height: y + height + 12 },
  });
});
