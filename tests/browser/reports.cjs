// Uses the reports that cli/tests/critical/page.rs has written, as a reader
// would. Times count from each report's first event.
//
// usage: node reports.cjs DIRECTORY

const assert = require("node:assert/strict");
const path = require("node:path");
const { open, withPage } = require("./chromium.cjs");
const { Reader } = require("./reader.cjs");

const MS = 1e6;
const CRITICAL = [0xe0, 0x20, 0x3c, 0xff];

function near(value, wanted, error) {
  assert.ok(
    Math.abs(value - wanted) <= error,
    `${value} is not within ${error} of ${wanted}`,
  );
}

/** The first step's `produce` ends at 10.3 ms. `consume` is then on the path, and `side` is not. */
async function training(page, reader) {
  const labels = [
    "Critical path",
    "app",
    "GPU 0 queue 1",
    "GPU 0 queue 2",
    "GPU 0 copies",
    "main 100",
  ];
  assert.deepEqual(await reader.texts("#labels > *"), labels);
  assert.deepEqual(await reader.texts("#timeline-notes li"), []);
  const at = (track, ms, row) => reader.place(track, ms * MS, row);
  const consume = [
    "consume",
    "Kernel",
    "20.00 ms",
    "10.4 ms",
    "GPU 0 queue 2",
    "on it",
  ];
  assert.deepEqual(await reader.hover(await at("queue 2", 20)), consume);
  const side = ["side", "Kernel", "12.00 ms", "10.3 ms", "GPU 0 queue 1"];
  assert.deepEqual(await reader.hover(await at("queue 1", 20)), side);
  assert.deepEqual(await reader.hover(await at("queue 1", 28)), []);
  assert.equal((await reader.hover(await at("Critical", 20)))[0], "consume");
  assert.equal((await reader.hover(await at("main", 50)))[0], "step 1");
  assert.equal(
    (await reader.hover(await at("main", 50, 1)))[0],
    "hipDeviceSynchronize",
  );

  assert.deepEqual(
    await reader.pixel(await at("queue 2", 21, "path")),
    CRITICAL,
  );
  assert.notDeepEqual(
    await reader.pixel(await at("queue 1", 21, "path")),
    CRITICAL,
  );
  await page.uncheck("#shows-path");
  assert.notDeepEqual(
    await reader.pixel(await at("queue 2", 21, "path")),
    CRITICAL,
  );

  await reader.press("#labels", "app");
  assert.deepEqual(
    await reader.texts("#labels > :visible"),
    labels.slice(0, 2),
  );
  await reader.press("#labels", "app");

  await zooming(page, reader);
  await searching(page, reader);
  await sorting(reader);

  // Under "All" come the steps as one, the launching call, and the kernels by their time.
  const flame = async (share, level) =>
    reader.hover(await reader.inside("#flames", share, 10 + 20 * level));
  assert.equal((await flame(0.1, 1))[0], "step N");
  assert.deepEqual((await flame(0.1, 3)).slice(0, 2), [
    "consume",
    "74.00 ms, 50.7% of all",
  ]);
  assert.equal((await flame(0.6, 3))[0], "side");
  await page.mouse.click(...(await reader.inside("#flames", 0.6, 70)));
  assert.equal((await flame(0.1, 3))[0], "side");
  await page.keyboard.press("ArrowRight");
  assert.equal((await flame(0.1, 3))[0], "produce");

  const background = () =>
    page.$eval("body", (body) => getComputedStyle(body).backgroundColor);
  const light = await background();
  await page.click("#theme");
  assert.notEqual(await background(), light);
  await page.setViewportSize({ width: 420, height: 900 });
  assert.ok(
    await page.$eval("html", (root) => root.scrollWidth <= root.clientWidth),
  );
  await page.setViewportSize({ width: 1280, height: 900 });
}

async function zooming(page, reader) {
  const whole = await reader.view();
  assert.deepEqual(whole, [0, 114.65 * MS]);
  const anchor = await reader.place("queue 2", 60 * MS);
  await page.mouse.move(...anchor);
  await page.mouse.wheel(0, -300);
  await page.waitForFunction(
    (all) => document.getElementById("window").dataset.span < all,
    whole[1],
  );
  const [begin, span] = await reader.view();
  near(span, 0.4 * whole[1], MS);
  near((await reader.place("queue 2", 60 * MS))[0], anchor[0], 3);
  assert.deepEqual((await reader.hover(anchor)).slice(0, 3), [
    "consume",
    "Kernel",
    "30.00 ms",
  ]);

  const { width } = await page.locator("#tracks").boundingBox();
  await reader.drag(anchor, -width / 4);
  near((await reader.view())[0], begin + span / 4, span / 100);
  await page.keyboard.press("a");
  near((await reader.view())[0], begin + span / 10, span / 100);
  await page.click("#zoom-reset");
  assert.deepEqual(await reader.view(), whole);

  await page.keyboard.down("Shift");
  await reader.drag(anchor, width / 10);
  await page.keyboard.up("Shift");
  near((await reader.view())[0], 60 * MS, MS / 2);
  near((await reader.view())[1], whole[1] / 10, MS / 2);
  await page.keyboard.press("0");
  assert.deepEqual(await reader.view(), whole);
}

async function searching(page, reader) {
  await page.keyboard.type("/SIDE");
  assert.deepEqual(await reader.texts("#matches"), ["3 on the timeline"]);
  assert.deepEqual(await reader.column(1), ["side"]);
  assert.equal(
    (await reader.pixel(await reader.place("queue 1", 21 * MS)))[3],
    0xff,
  );
  assert.ok(
    (await reader.pixel(await reader.place("queue 2", 21 * MS)))[3] < 0x40,
  );
  await page.keyboard.press("Enter");
  await page.keyboard.press("Enter");
  assert.deepEqual(await reader.view(), [31.9 * MS, 36 * MS]);
  assert.deepEqual(await reader.texts("#selection .whole-name"), ["side"]);
  await page.keyboard.press("Escape");
}

async function sorting(reader) {
  assert.deepEqual(await reader.column(1), ["consume", "side", "produce"]);
  await reader.press("thead", "Name");
  assert.deepEqual(await reader.column(1), ["consume", "produce", "side"]);
  await reader.press("thead", "Name");
  assert.deepEqual(await reader.column(1), ["side", "produce", "consume"]);
  // As text, these would come in another order.
  await reader.press("#table-tabs", "API calls");
  await reader.press("thead", "Total");
  await reader.press("thead", "Total");
  const totals = [...new Set(await reader.column(3))];
  assert.deepEqual(totals, [
    "0 ns",
    "30.00 µs",
    "300.00 µs",
    "900.00 µs",
    "110.39 ms",
  ]);
}

async function hostile(page, reader) {
  const name = `</script><img src=x onerror=alert(1)><!--<script>"'\\&amp;\\u{2028}\\n\\u{1b}\ufffd`;
  assert.equal(
    (await reader.hover(await reader.place("queue 1", 3 * MS)))[0],
    name,
  );
  assert.equal(
    (await reader.hover(await reader.inside("#flames", 0.1, 70)))[0],
    name,
  );
  const long = `void blas::gemm<${"Tile<float, 128>, ".repeat(30)}int>(float*, int)`;
  assert.ok(/^(void )?blas::gemm<.{1,53}$/.test((await reader.column(1))[1]));
  assert.deepEqual(
    await reader.hover(await reader.inside("tbody tr + tr button", 0.1, 5)),
    [long],
  );
  for (const tab of await page.locator(".tabs button").all()) await tab.click();
  assert.ok(
    (await reader.texts("#labels > *")).some((label) =>
      label.includes("<img src=x"),
    ),
  );
  assert.match(await page.title(), /^script><img src=x/);
  assert.deepEqual(
    [await page.locator("img").count(), await page.locator("script").count()],
    [0, 3],
  );
}

async function killed(_, reader) {
  assert.match((await reader.texts(".warning"))[0], /incomplete/);
  const forever = await reader.hover(await reader.place("loader", 1200, 1));
  assert.deepEqual(
    [forever[0], forever.at(-1)],
    ["forever", "no end was recorded"],
  );
  await reader.press("#table-tabs", "Unfinished");
  assert.deepEqual(await reader.column(1), [
    "hipDeviceSynchronize",
    "scale(float*, int)",
    "forever",
  ]);
}

async function sampled(_, reader) {
  assert.equal(
    (await reader.hover(await reader.place("Samples of app", 25 * MS, 1)))[0],
    "solve",
  );
  assert.deepEqual(await reader.texts(".plot .label small"), [
    "peak 54.0%",
    "peak 300 W",
  ]);
  const power = await reader.inside(".plot + .plot canvas", 0.6, 40);
  assert.deepEqual(await reader.hover(power), ["GPU power", "300 W"]);
  assert.ok((await reader.pixel(power))[3] > 0);
  const solve = await reader.hover(await reader.inside("#flames", 0.1, 50));
  assert.deepEqual(solve.slice(0, 2), ["solve", "30.00 ms, 75.0% of all"]);
}

/** A step takes 3.1 ms, and the Nth holds N MiB for most of it. */
async function wasteful(_, reader) {
  assert.ok(
    (await reader.texts(".finding h3")).includes("allocation in a hot loop"),
  );
  assert.deepEqual(await reader.texts(".card:has-text('Peak') strong"), [
    "200.00 MiB",
  ]);
  const [x] = await reader.place("main", (99 * 3.1 + 1.3) * MS);
  const [, y] = await reader.inside(".plot canvas", 0, 30);
  assert.deepEqual(await reader.hover([x, y]), [
    "Allocated GPU memory",
    "100.00 MiB",
  ]);
  await reader.press("#table-tabs", "Memory at its peak");
  assert.deepEqual(
    [await reader.column(1), await reader.column(3)],
    [["hipMalloc"], ["200.00 MiB"]],
  );
}

/** Calls of 30 ns begin every 100 ns, and then one takes 10 ms. */
async function dense(page, reader) {
  assert.match(
    (await reader.texts("#timeline-notes li"))[0],
    /shorter than 128 ns .* blocks.*perfetto/,
  );
  assert.deepEqual(await reader.column(2), ["710,000", "1"]);
  const long = await reader.hover(await reader.place("Thread", 75 * MS));
  assert.deepEqual(long.slice(0, 3), [
    "hipDeviceSynchronize",
    "API call",
    "10.00 ms",
  ]);
  await page.fill("#search", "hipGetDevice");
  for (let match = 0; match < 4; match++) await page.keyboard.press("Enter");
  assert.deepEqual(
    (await reader.texts("#selection :is(div, dd)")).slice(0, 4),
    [
      "2 short events",
      "hipGetDevice, with at least 100.0%",
      "60 ns, 46.2% of 130 ns",
      "300 ns",
    ],
  );
  assert.equal(await page.isVisible("#path-choice"), false);
}

async function empty(page, reader) {
  assert.match((await reader.texts(".warning"))[0], /no events/);
  assert.match((await reader.texts(".notes li"))[0], /made no HIP/);
  assert.deepEqual(await reader.texts("nav a"), ["Summary", "Tables"]);
  assert.equal(await page.isVisible("#timeline"), false);
}

withPage({}, async (page) => {
  for (const use of [
    training,
    hostile,
    killed,
    sampled,
    wasteful,
    dense,
    empty,
  ]) {
    await open(page, path.join(process.argv[2], `${use.name}.html`));
    await use(page, new Reader(page));
    console.log(use.name);
  }
});
