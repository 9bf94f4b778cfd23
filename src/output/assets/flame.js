// The page's flame graph, drawn from the top down. Only frames that are wide enough to see are
// ever worked out, so its cost does not grow with the size of the whole call tree.
"use strict";

/**
 * @typedef {object} FlameNode
 * @property {Func} func
 * @property {FlameNode | null} parent
 * @property {number} depth
 * @property {number} weight
 * @property {number[]} paths the indexes of those that pass through it
 * @property {FlameNode[]} [children] heaviest first
 */

/** @typedef {{node: FlameNode, x: number, width: number}} FlameBox */

const FRAME_HEIGHT = 18, LEAST_FRAME_WIDTH = 0.7;

/** @type {Func} */
const ALL_FRAMES = { id: -1, name: "all", library: "", kind: Style.LABEL, inlined: false };

/**
 * A colour in CSS. The hue tells the kind of code, and varies a little with the name.
 * @param {Pick<Func, "name" | "kind" | "inlined">} func
 * @param {number[]} tone the theme's saturation and lightness; by default they follow it
 */
function frameColour({ name, kind, inlined }, tone = []) {
  const [saturation = "var(--frame-saturation)", lightness = "var(--frame-lightness)"] = tone;
  const [first, spread, strength] =
    [[20, 24, 1], [200, 20, 0.95], [115, 40, 0.6], [220, 0, 0.14], [350, 0, 1.15],
      [262, 30, 0.8]][kind];
  let shade = 0;
  for (let i = 0; i < Math.min(name.length, 80); i++)
    shade = (shade * 31 + name.charCodeAt(i)) & 255;
  return `hsl(${first + (spread * shade) / 255} ` +
    `calc(${saturation} * ${strength * (inlined ? 0.7 : 1)}%) ` +
    `calc(${lightness} * 1% + ${inlined ? 14 : 0}%))`;
}

/**
 * A C++ or Rust name without what is in its brackets.
 * @param {string} name
 */
function shortName(name) {
  let short = "", depth = 0;
  for (const part of name.split(/(operator(?:\(\)|[<>=-]+)|\(anonymous namespace\)|->|[<>()])/)) {
    if (part === ">" || part === ")") depth--;
    if (depth === 0) short += part;
    if (depth === 1 && part && /[<(]$/.test(short)) short += "…";
    if (part === "<" || part === "(") depth++;
  }
  return depth === 0 && !/^[<(]…/.test(short) ? short : name;
}

/**
 * A name of a language without as many of its packages and classes as it takes to fit.
 * @param {string} name @param {number} room
 */
function unqualified(name, room) {
  for (let scope; name.length > room && (scope = /^[^. ]+\.(?=.)/.exec(name));)
    name = name.slice(scope[0].length);
  return name;
}

class FlameGraph {
  /**
   * @param {Profile} profile
   * @param {(func: Func, weight: number) => string[]} describe gives a frame's tooltip
   * @param {(func: Func) => void} onChoose
   */
  constructor(profile, describe, onChoose) {
    this.profile = profile;
    this.inverted = false;
    /** @type {boolean[] | null} by function: those that the search found */
    this.marks = null;
    /** @type {Func | null} */
    this.chosen = null;
    /** @type {Float64Array} */
    this.weights = new Float64Array(0);
    /** @type {FlameNode} */
    this.root = { func: ALL_FRAMES, parent: null, depth: 0, weight: 0, paths: [] };
    this.focus = this.root;
    /** @type {FlameBox[][]} by depth; in fractions of the width */
    this.rows = [];
    /** @type {Map<Func, string>} */
    this.shortNames = new Map();
    this.viewport = new Viewport("flame", (context) => this.paint(context));
    this.element = this.viewport.element;
    this.resetButton = element("button", { id: "reset-zoom", onclick: () => this.zoom(this.root) },
      "Reset zoom");
    this.viewport.canvas.onmousemove = (event) => {
      const node = this.nodeAt(event);
      this.viewport.canvas.style.cursor = node ? "pointer" : "";
      showTooltip(event, node ? describe(node.func, node.weight) : []);
    };
    this.viewport.canvas.onclick = (event) => {
      const node = this.nodeAt(event);
      if (!node || (node.func.id < 0 && node.parent)) return;
      this.zoom(node);
      onChoose(node.func);
    };
  }

  /**
   * Stays zoomed as far as the new weights have the same frames.
   * @param {Tally} tally
   */
  show({ weights, weight }) {
    const paths = this.profile.paths.map((_, index) => index).filter((index) => weights[index] > 0);
    const trail = [];
    for (let node = this.focus; node.parent; node = node.parent) trail.unshift(node.func);
    this.weights = weights;
    this.root = { func: ALL_FRAMES, parent: null, depth: 0, weight, paths };
    let focus = this.root;
    for (const func of trail)
      focus = this.childrenOf(focus).find((child) => child.func === func) || focus;
    this.zoom(focus);
  }

  /** @param {FlameNode} focus */
  zoom(focus) {
    this.focus = focus;
    this.resetButton.hidden = focus === this.root;
    this.rows = [];
    for (let node = focus.parent; node; node = node.parent)
      this.rows.unshift([{ node, x: 0, width: 1 }]);
    const least = LEAST_FRAME_WIDTH / Math.max(screen.width, innerWidth);
    for (let row = [{ node: focus, x: 0, width: 1 }]; row.length;) {
      this.rows.push(row);
      row = row.flatMap((box) => this.boxesBelow(box, least));
    }
    this.viewport.resize(FRAME_HEIGHT * this.rows.length);
  }

  /**
   * Children narrower than `least` share one box, since empty space would mean the parent's own.
   * @private @param {FlameBox} box @param {number} least
   */
  boxesBelow({ node: parent, x }, least) {
    const children = this.childrenOf(parent), whole = this.focus.weight;
    const nodes = children.filter((child) => child.weight >= least * whole);
    const narrow = children.slice(nodes.length);
    const weight = narrow.reduce((sum, child) => sum + child.weight, 0);
    if (narrow.length && weight >= least * whole) {
      const func = { ...ALL_FRAMES, name: `[${narrow.length} narrow frames]` };
      nodes.push({ func, parent, depth: parent.depth + 1, weight, paths: [] });
    }
    return nodes.map((node) => {
      const width = node.weight / whole;
      return { node, x: (x += width) - width, width };
    });
  }

  /** @private @param {FlameNode} parent */
  childrenOf(parent) {
    if (parent.children) return parent.children;
    /** @type {Map<number, FlameNode>} */
    const children = new Map();
    const depth = parent.depth + 1;
    for (const index of parent.paths) {
      const path = this.profile.paths[index];
      if (depth > path.length) continue;
      const id = path[this.inverted ? path.length - depth : depth - 1];
      let child = children.get(id);
      if (!child) {
        child = { func: this.profile.functions[id], parent, depth, weight: 0, paths: [] };
        children.set(id, child);
      }
      child.weight += this.weights[index];
      child.paths.push(index);
    }
    parent.paths = [];
    return parent.children = Array.from(children.values()).sort((a, b) => b.weight - a.weight);
  }

  /** @private @param {MouseEvent} event */
  nodeAt(event) {
    const row = this.rows[Math.floor((event.offsetY + this.viewport.top) / FRAME_HEIGHT)] || [];
    const at = (event.offsetX + 0.5) / this.viewport.width;
    const box = row.find(({ x, width }) => at >= x && at < x + width);
    return box && box.node;
  }

  /** @private @param {CanvasRenderingContext2D} context */
  paint(context) {
    const { top, height } = this.viewport;
    const tone = [colour("frame-saturation"), colour("frame-lightness")].map(Number);
    const ink = colour("frame-text"), text = colour("text"), font = `11px ${colour("mono")}`;
    context.strokeStyle = text;
    const first = Math.floor(top / FRAME_HEIGHT), end = Math.ceil((top + height) / FRAME_HEIGHT);
    for (const { node, x: from, width: share } of this.rows.slice(first, end).flat()) {
      const { func, depth } = node, y = depth * FRAME_HEIGHT - top;
      const x = from * this.viewport.width, whole = share * this.viewport.width;
      const width = whole > 3 ? whole - 1 : whole;
      const isFaint = this.marks ? !this.marks[func.id] : depth < this.focus.depth;
      context.globalAlpha = isFaint ? 0.35 : 1;
      context.fillStyle = this.marks && !isFaint ?
        `hsl(285 ${tone[0]}% ${tone[1]}%)` : frameColour(func, tone);
      context.fillRect(x, y, width, FRAME_HEIGHT - 1);
      context.fillStyle = isFaint ? text : ink;
      if (func === this.chosen && width > 4)
        context.strokeRect(x + 0.5, y + 0.5, width - 1, FRAME_HEIGHT - 2);
      if (width < 28) continue;
      context.globalAlpha = isFaint ? 0.6 : 1;
      context.font = func.inlined ? `italic ${font}` : font;
      paintText(context, this.labelOf(func, width), x + 4, y + FRAME_HEIGHT / 2, width - 7);
    }
  }

  /**
   * A name that is too long loses its arguments first, and then its namespaces.
   * @private @param {Func} func @param {number} width
   */
  labelOf(func, width) {
    const room = width / 7;
    if (func.name.length < room) return func.name;
    if (func.language) return unqualified(func.name, room);
    let label = this.shortNames.get(func) || shortName(func.name);
    this.shortNames.set(func, label);
    while (label.length > room && label.includes("::"))
      label = label.slice(label.indexOf("::") + 2);
    return label;
  }
}
