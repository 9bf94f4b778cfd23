// Lanes over a time axis, with the recording's gaps. Dragging selects a range.
// Times are nanoseconds from the start, since a double cannot hold a clock's own.
"use strict";

/** @typedef {{from: number, to: number}} TimeRange */

/**
 * @typedef {object} Lane
 * @property {string} label
 * @property {string} [detail] after the label, such as a thread's id
 * @property {boolean} [chosen]
 * @property {(context: CanvasRenderingContext2D, view: TimeRange, width: number,
 *   height: number) => void} paint draws the times of `view` from 0 to `width`
 * @property {(under: TimeRange) => string[]} [describe] the tooltip for the pointer's times
 */

/** @typedef {{time: number, text: string}} TimelineGap */

const AXIS_HEIGHT = 24, LANE_HEIGHT = 22;

class Timeline {
  /**
   * @param {object} options
   * @param {number} options.duration
   * @param {Lane[]} options.lanes
   * @param {TimelineGap[]} options.gaps
   * @param {(range: TimeRange | null) => void} [options.onSelect]
   * @param {(index: number) => void} [options.onLane] for a click on a label
   */
  constructor({ duration, lanes, gaps, onSelect = () => {}, onLane }) {
    this.whole = { from: 0, to: Math.max(duration, 1) };
    this.view = this.whole;
    /** @type {TimeRange | null} */
    this.selection = null;
    this.lanes = lanes;
    this.gaps = gaps;
    this.onSelect = onSelect;
    this.onLane = onLane;
    this.viewport = new Viewport("timeline", (context) => this.paint(context));
    this.element = this.viewport.element;
    this.hint = element("span", { className: "hint grow", id: "range" });
    this.zoomButton = element("button", { id: "zoom-range", onclick: () => this.zoom() },
      "Zoom in");
    this.wholeButton = element("button", { id: "whole-range", onclick: () => this.reset() },
      "Show all");
    /** For the header of its card. */
    this.controls = [this.hint, this.zoomButton, this.wholeButton];
    this.viewport.canvas.onpointerdown = (event) => this.press(event);
    this.viewport.canvas.onmousemove = (event) => this.hover(event);
    this.show(lanes);
  }

  /** @param {Lane[]} lanes */
  show(lanes = this.lanes) {
    const range = this.selection;
    this.lanes = lanes;
    this.hint.textContent = !range ? "Drag to select a range" :
      `${formatDuration(range.to - range.from)} selected, from ${formatDuration(range.from)}`;
    this.zoomButton.hidden = !range || range === this.view;
    this.wholeButton.hidden = !range;
    this.viewport.resize(AXIS_HEIGHT + LANE_HEIGHT * lanes.length);
  }

  /** @param {TimeRange | null} range */
  select(range) {
    this.selection = range;
    this.show();
    this.onSelect(range);
  }

  /** @private */
  zoom() {
    this.view = this.selection || this.whole;
    this.show();
  }

  /** @private */
  reset() {
    this.view = this.whole;
    this.select(null);
  }

  /**
   * Where the labels end.
   * @private
   */
  get left() {
    return Math.min(200, Math.round(this.viewport.width / 3));
  }

  /** @private @param {number} time */
  xOf(time) {
    const { from, to } = this.view;
    return this.left + ((time - from) / (to - from)) * (this.viewport.width - this.left);
  }

  /** @private @param {number} x */
  timeAt(x) {
    const { from, to } = this.view;
    const fraction = (x - this.left) / (this.viewport.width - this.left);
    return from + Math.min(1, Math.max(0, fraction)) * (to - from);
  }

  /** @private @param {number} y */
  laneAt(y) {
    return y < AXIS_HEIGHT ? -1 : Math.floor((y - AXIS_HEIGHT + this.viewport.top) / LANE_HEIGHT);
  }

  /** @private @param {PointerEvent} press */
  press(press) {
    const canvas = this.viewport.canvas, lane = this.laneAt(press.offsetY);
    if (press.button) return;
    if (press.offsetX < this.left) {
      if (this.onLane && this.lanes[lane]) this.onLane(lane);
      return;
    }
    /** @param {PointerEvent} event */
    const rangeTo = (event) => {
      const [a, b] = [this.timeAt(press.offsetX), this.timeAt(event.offsetX)];
      if (Math.abs(event.offsetX - press.offsetX) >= 3 && Math.abs(a - b) >= 1)
        return { from: Math.min(a, b), to: Math.max(a, b) };
      return this.view === this.whole ? null : this.view;
    };
    canvas.setPointerCapture(press.pointerId);
    canvas.onpointermove = (event) => {
      this.selection = rangeTo(event);
      this.show();
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => {
      canvas.onpointermove = canvas.onpointerup = canvas.onpointercancel = null;
      this.select(rangeTo(event));
    };
  }

  /** @private @param {MouseEvent} event */
  hover(event) {
    const x = event.offsetX, lane = this.lanes[this.laneAt(event.offsetY)];
    const title = lane ? [`${lane.label} ${lane.detail || ""}`] : [];
    this.viewport.canvas.style.cursor = x >= this.left ? "crosshair" : this.onLane ? "pointer" : "";
    if (event.buttons || x < this.left) return showTooltip(event, event.buttons ? [] : title);
    const under = { from: this.timeAt(x - 3), to: this.timeAt(x + 3) };
    const gaps = this.gaps.filter((gap) => gap.time >= under.from && gap.time <= under.to);
    return showTooltip(event, [
      ...title,
      `At ${formatDuration(this.timeAt(x))}`,
      ...(lane && lane.describe ? lane.describe(under) : []),
      ...gaps.slice(0, 4).map((gap) => `Gap: ${gap.text}`),
      ...(gaps.length > 4 ? [`and ${formatCount(gaps.length - 4)} more gaps`] : []),
    ]);
  }

  /** @private @param {CanvasRenderingContext2D} context */
  paint(context) {
    const { width, height, top } = this.viewport;
    for (let index = this.laneAt(AXIS_HEIGHT); index <= this.laneAt(height); index++) {
      if (!this.lanes[index]) continue;
      context.save();
      context.translate(0, AXIS_HEIGHT + index * LANE_HEIGHT - top);
      this.paintLane(context, this.lanes[index]);
      context.restore();
    }
    context.clearRect(0, 0, width, AXIS_HEIGHT);
    context.beginPath();
    context.rect(this.left, 0, width, height);
    context.clip();
    this.paintAxis(context);
    if (this.selection && this.selection !== this.view) {
      const from = this.xOf(this.selection.from), to = this.xOf(this.selection.to);
      context.fillStyle = colour("accent-soft");
      context.fillRect(from, 0, to - from, height);
      context.fillStyle = colour("accent");
      for (const x of [from, to]) context.fillRect(Math.round(x), 0, 1, height);
    }
    this.paintGaps(context);
  }

  /** @private @param {CanvasRenderingContext2D} context @param {Lane} lane */
  paintLane(context, lane) {
    const width = this.viewport.width - this.left, detail = lane.detail || "";
    const detailX = this.left - 10 - context.measureText(detail).width;
    context.fillStyle = colour(lane.chosen ? "accent-soft" : "raised");
    context.fillRect(lane.chosen ? 0 : this.left, 1, this.viewport.width, LANE_HEIGHT - 2);
    context.fillStyle = colour(lane.chosen ? "accent" : "text");
    paintText(context, lane.label, 4, LANE_HEIGHT / 2, detailX - 10);
    context.fillStyle = colour("muted");
    context.fillText(detail, detailX, LANE_HEIGHT / 2);
    context.translate(this.left, 1);
    context.beginPath();
    context.rect(0, 0, width, LANE_HEIGHT - 2);
    context.clip();
    lane.paint(context, this.view, width, LANE_HEIGHT - 2);
  }

  /** @private @param {CanvasRenderingContext2D} context */
  paintAxis(context) {
    const { from, to } = this.view;
    const least = Math.max(1, ((to - from) * 100) / (this.viewport.width - this.left));
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => power * factor >= least) || 10);
    const unit = [1e3, 1e6, 1e9].filter((size) => to >= size).length;
    const digits = Math.max(0, 3 * unit - Math.floor(Math.log10(step)));
    context.fillStyle = colour("muted");
    for (let tick = Math.ceil(from / step); tick * step < to; tick++) {
      const x = Math.round(this.xOf(tick * step));
      const text = `${((tick * step) / 1000 ** unit).toFixed(digits)} ${TIME_UNITS[unit]}`;
      context.fillRect(x, AXIS_HEIGHT - 7, 1, 6);
      if (x + context.measureText(text).width < this.viewport.width) context.fillText(text, x, 8);
    }
  }

  /** @private @param {CanvasRenderingContext2D} context */
  paintGaps(context) {
    const last = this.viewport.width - 1;
    const inView = this.gaps.filter(({ time }) => time >= this.view.from && time <= this.view.to);
    context.fillStyle = colour("gap");
    for (const x of new Set(inView.map((gap) => Math.min(last, Math.round(this.xOf(gap.time)))))) {
      context.fill(new Path2D(`M${x - 4} ${AXIS_HEIGHT - 8}h9l-4.5 7z`));
      context.globalAlpha = 0.6;
      context.fillRect(x, AXIS_HEIGHT - 2, 1, this.viewport.height);
      context.globalAlpha = 1;
    }
  }
}
