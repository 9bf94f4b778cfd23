// What every page is made of. Text only ever becomes text nodes, never markup.
// All scripts share one global scope: a page's own script keeps its names inside a function.
"use strict";

/** @typedef {Node | string} Child */

/** @returns {any} the JSON that sonde embedded */
function pageData() {
  return JSON.parse(String(document.getElementsByTagName("script")[0].textContent));
}

/**
 * Appends to the page.
 * @param {Child[]} children
 */
function pageAdd(...children) {
  document.getElementsByTagName("main")[0].append(...children);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * A variable of the stylesheet, such as "accent", for a canvas.
 * @param {string} name
 */
function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** @param {number} count */
function formatCount(count) {
  return Math.round(count).toLocaleString("en-US");
}

/** @param {number} part @param {number} whole */
function formatShare(part, whole) {
  return `${(whole ? (100 * part) / whole : 0).toFixed(2)}%`;
}

const TIME_UNITS = ["ns", "µs", "ms", "s"];

/**
 * Three digits and a unit.
 * @param {number} ns
 */
function formatDuration(ns) {
  const step = [1e3, 1e6, 1e9].filter((least) => ns >= least * 0.9995).length;
  const value = ns / 1000 ** step;
  const digits = value >= 1000 ? formatCount(value) : Number(value.toPrecision(3));
  return `${digits} ${TIME_UNITS[step]}`;
}

/** @param {string} title @param {Child[]} controls beside the title @param {Child[]} content */
function card(title, controls, ...content) {
  const header = element("header", {}, element("h2", {}, title), ...controls);
  return element("section", { className: "card" }, header, ...content);
}

/**
 * Side by side where there is room.
 * @param {Child[]} children
 */
function columns(...children) {
  return element("div", { className: "columns" }, ...children);
}

/**
 * A row of headline figures.
 * @param {[label: string, value: string][]} figures
 */
function tiles(figures) {
  const made = figures.map(([label, value]) =>
    element("div", { className: "card" }, element("b", {}, value), label));
  return element("div", { className: "tiles" }, ...made);
}

/** @param {string} background in CSS */
function swatch(background) {
  const made = element("span", { className: "swatch" });
  made.style.background = background;
  return made;
}

/** @param {[label: string, background: string][]} entries */
function legend(entries) {
  const made = entries.map(([label, background]) => element("span", {}, swatch(background), label));
  return element("div", { className: "legend" }, ...made);
}

const tooltip = element("div", { id: "tooltip", hidden: true });

/**
 * Without lines, hides it.
 * @param {MouseEvent} event @param {string[]} lines
 */
function showTooltip(event, lines = []) {
  tooltip.hidden = !lines.length;
  tooltip.replaceChildren(...lines.map((line) => element("div", {}, line)));
  tooltip.style.left = "0";
  const { width, height } = tooltip.getBoundingClientRect();
  const fitsBelow = event.clientY + 18 + height < innerHeight;
  tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - width - 24))}px`;
  tooltip.style.top = `${fitsBelow ? event.clientY + 18 : event.clientY - 10 - height}px`;
}

/**
 * @typedef {object} Bar
 * @property {string} label
 * @property {number} value
 * @property {string[]} tooltip
 */

/**
 * Upright bars, as of a histogram.
 * @param {Bar[]} bars @param {string} background in CSS
 */
function barChart(bars, background = "var(--series-0)") {
  const most = bars.reduce((sofar, bar) => Math.max(sofar, bar.value), 0);
  return element("div", { className: "bars" }, ...bars.map((bar) => {
    const filled = element("i");
    filled.style.background = background;
    filled.style.height = bar.value ? `max(2px, ${(100 * bar.value) / most}%)` : "0";
    return element("div", {
      onmousemove: (event) => showTooltip(event, bar.tooltip),
      onmouseleave: showTooltip,
    }, filled, element("span", {}, bar.label));
  }));
}

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | string | null} value what it sorts by; null is unknown
 * @property {(value: number) => string} [format] marks a column of numbers
 * @property {(row: Row) => number} [share] from 0 to 1: draws a bar behind the number
 * @property {(row: Row) => string} [swatch] a colour before the text
 * @property {(text: string, row: Row) => string} [shorten] the whole text is then the tooltip
 * @property {boolean} [wide] takes the spare width, and cuts long text
 */

/**
 * Sorts by a click on a heading, and shows long lists a part at a time.
 * @template Row
 */
class DataTable {
  /**
   * @param {Column<Row>[]} fields
   * @param {{sortBy?: number, onChoose?: (row: Row) => void}} options `sortBy` is an index
   */
  constructor(fields, { sortBy = -1, onChoose } = {}) {
    this.fields = fields;
    this.sortBy = sortBy;
    this.descending = true;
    this.onChoose = onChoose;
    /** @type {Row[]} */
    this.rows = [];
    /** @type {Row | undefined} */
    this.chosen = undefined;
    this.headings = fields.map((field, index) => element("th", {
      className: field.format ? "number" : "",
      onclick: () => {
        this.descending = index === this.sortBy ? !this.descending : Boolean(field.format);
        this.sortBy = index;
        this.show(this.rows);
      },
    }, field.title));
    this.body = element("tbody");
    const head = element("thead", {}, element("tr", {}, ...this.headings));
    this.element = element("div", { className: "scroll" }, element("table", {}, head, this.body));
    this.element.onscroll = () => {
      const { scrollTop, clientHeight, scrollHeight } = this.element;
      if (scrollTop + 2 * clientHeight > scrollHeight) this.showMore();
    };
  }

  /** @param {Row[]} rows */
  show(rows) {
    const field = this.fields[this.sortBy];
    const sign = this.descending ? -1 : 1;
    this.rows = !field ? rows : rows.slice().sort((left, right) => {
      const a = field.value(left), b = field.value(right);
      if (a === null || b === null) return Number(a === null) - Number(b === null);
      return sign * (Number(a > b) - Number(a < b));
    });
    this.headings.forEach((heading, index) => {
      heading.removeAttribute("aria-sort");
      if (index === this.sortBy)
        heading.setAttribute("aria-sort", this.descending ? "descending" : "ascending");
    });
    this.body.replaceChildren();
    this.showMore();
    return this;
  }

  /**
   * Marks a row.
   * @param {Row | undefined} row
   */
  choose(row) {
    this.chosen = row;
    Array.from(this.body.rows).forEach((line, index) =>
      line.classList.toggle("chosen", this.rows[index] === row));
  }

  /** @private */
  showMore() {
    const shown = this.body.rows.length, onChoose = this.onChoose;
    for (const row of this.rows.slice(shown, shown + 100)) {
      const line = element("tr", { className: row === this.chosen ? "chosen" : "" },
        ...this.fields.map((field) => this.cell(field, row)));
      if (onChoose) {
        line.tabIndex = 0;
        line.onclick = () => onChoose(row);
        line.onkeydown = (event) => event.key === "Enter" ? onChoose(row) : undefined;
      }
      this.body.append(line);
    }
  }

  /** @private @param {Column<Row>} field @param {Row} row */
  cell(field, row) {
    const value = field.value(row);
    const text = value === null ? "–" : field.format ? field.format(Number(value)) : String(value);
    const cell = element("td", field.wide ? { className: "wide", title: text } : {},
      field.shorten ? field.shorten(text, row) : text);
    if (field.format) cell.classList.add("number");
    if (field.swatch) cell.prepend(swatch(field.swatch(row)));
    if (field.share) {
      cell.classList.add("bar");
      cell.style.setProperty("--share", `${100 * field.share(row)}%`);
    }
    return cell;
  }
}

/** A drawing of any height, of which only the part in view is ever painted. */
class Viewport {
  /**
   * @param {string} className gives it its greatest height
   * @param {(context: CanvasRenderingContext2D) => void} paint
   */
  constructor(className, paint) {
    this.paint = paint;
    this.width = this.height = 0;
    this.canvas = element("canvas");
    this.extent = element("div", {}, this.canvas);
    this.element = element("div", { className: `viewport ${className}` }, this.extent);
    this.element.onscroll = () => this.draw();
    this.canvas.onmouseleave = showTooltip;
    new ResizeObserver(() => this.draw()).observe(this.element);
    addEventListener("themechange", () => this.draw());
  }

  get top() {
    return this.element.scrollTop;
  }

  /** @param {number} height of the whole drawing */
  resize(height) {
    this.extent.style.height = `${height}px`;
    this.draw();
  }

  draw() {
    const context = this.canvas.getContext("2d");
    this.width = this.element.clientWidth;
    this.height = this.element.clientHeight;
    if (!context || !this.width) return;
    this.canvas.style.height = `${this.height}px`;
    this.canvas.width = Math.round(this.width * devicePixelRatio);
    this.canvas.height = Math.round(this.height * devicePixelRatio);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `12px ${colour("sans")}`;
    context.textBaseline = "middle";
    this.paint(context);
  }
}

/**
 * Paints as much of the text as fits.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text @param {number} x @param {number} y @param {number} room
 */
function paintText(context, text, x, y, room) {
  let shown = text, length = text.length, width;
  while (length > 1 && (width = context.measureText(shown).width) > room) {
    length = Math.min(length - 1, Math.floor((length * room) / width));
    shown = `${text.slice(0, length)}…`;
  }
  if (length > 1 || shown === text) context.fillText(shown, x, y);
}

{
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  /** @param {boolean} [dark] the other theme, if left out */
  const setTheme = (dark) => {
    document.documentElement.classList.toggle("dark", dark);
    dispatchEvent(new Event("themechange"));
  };
  setTheme(prefersDark.matches);
  prefersDark.onchange = () => setTheme(prefersDark.matches);
  document.getElementsByTagName("header")[0].append(
    element("button", { id: "theme", title: "Light or dark", onclick: () => setTheme() }, "◐"));
  document.body.append(tooltip);
}
