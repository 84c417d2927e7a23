// What a reader does to a report and sees of it.

const { painted } = require("./chromium.cjs");

const ROW_PIXELS = 18;
const FIRST_ROW_MIDDLE = 11;

class Reader {
  constructor(page) {
    this.page = page;
  }

  texts(selector) {
    return this.page.locator(selector).allTextContents();
  }

  /** The begin and the length of the stretch in view, in nanoseconds. */
  async view() {
    await painted(this.page);
    return this.page.$eval("#window", ({ dataset }) => [
      +dataset.begin,
      +dataset.span,
    ]);
  }

  /** Where a time is in one row of the first track whose label has this text. */
  async place(track, ns, row = 0) {
    const [begin, span] = await this.view();
    const { x, width } = await this.page.locator("#tracks").boundingBox();
    const label = await this.page
      .locator(".track", { hasText: track })
      .first()
      .boundingBox();
    const y =
      row === "path" ? label.height - 4 : FIRST_ROW_MIDDLE + row * ROW_PIXELS;
    return [x + ((ns - begin) / span) * width, label.y + y];
  }

  /** A share of an element's width, and some pixels below its top. */
  async inside(selector, share, pixels) {
    const target = this.page.locator(selector).first();
    await target.scrollIntoViewIfNeeded();
    await painted(this.page);
    const { x, y, width } = await target.boundingBox();
    return [x + share * width, y + pixels];
  }

  /** The tooltip's title and facts. */
  async hover([x, y]) {
    await this.page.mouse.move(x, y);
    const isShown = await this.page.isVisible("#tooltip");
    return isShown ? this.texts("#tooltip :is(.whole-name, dd)") : [];
  }

  async drag([x, y], pixels) {
    await this.page.mouse.move(x, y);
    await this.page.mouse.down();
    await this.page.mouse.move(x + pixels, y, { steps: 2 });
    await this.page.mouse.up();
  }

  /** The red, green, blue and opacity of the canvas there. A copy spares it Chromium's advice. */
  async pixel([x, y]) {
    await painted(this.page);
    const read = ([x, y]) => {
      const canvas = document.elementFromPoint(x, y);
      const { left, top } = canvas.getBoundingClientRect();
      const pen = new OffscreenCanvas(1, 1).getContext("2d");
      pen.drawImage(canvas, -Math.floor(x - left), -Math.floor(y - top));
      return [...pen.getImageData(0, 0, 1, 1).data];
    };
    return this.page.evaluate(read, [x, y]);
  }

  column(number) {
    return this.texts(`#table td:nth-child(${number})`);
  }

  press(selector, text) {
    return this.page.locator(selector).getByText(text, { exact: true }).click();
  }
}

module.exports = { Reader };
