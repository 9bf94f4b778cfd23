// Page reclaim: every span over time, and the statistics of those that are chosen.
"use strict";

{
  /**
   * @typedef {object} Span
   * @property {string} kind
   * @property {number} start
   * @property {number | null} duration null unless the span is whole
   * @property {number | null} order
   * @property {number | null} scanned
   * @property {number | null} reclaimed
   * @property {number | null} anon of the reclaimed pages
   * @property {number | null} written
   * @property {string} task
   * @property {string} cgroup
   * @property {string} flags
   * @property {string} stack
   * @property {boolean} isStall
   */

  /** @typedef {ReturnType<typeof summarize>} Group */

  const data = pageData();
  const PLOT_HEIGHT = 260, PLOT_MARGIN = 10, WORST_SHOWN = 100;

  /** @returns {Span[]} */
  const readSpans = () => data.rows.map((/** @type {number[]} */ row) => {
    const [duration, order, scanned, reclaimed, anon, written] =
      row.slice(2, 8).map((value) => value < 0 ? null : value);
    const [task, cgroup, flags, stack] = row.slice(8, 12).map((id) => data.texts[id] || "");
    return { kind: data.kinds[row[0]], start: row[1], duration, order, scanned, reclaimed, anon,
      written, task, cgroup, flags, stack, isStall: Boolean(row[12]) };
  });

  const spans = readSpans();
  /** @type {string[]} */
  const kinds = data.kinds.filter((/** @type {string} */ kind) =>
    spans.some((span) => span.kind === kind));

  /** @param {string} kind */
  const seriesOf = (kind) => `series-${data.kinds.indexOf(kind)}`;

  /** @param {Span[]} some */
  const whole = (some) => some.filter((span) => span.duration !== null);

  /** @param {string} name @param {Span[]} members */
  const summarize = (name, members) => {
    const times = Float64Array.from(whole(members), (span) => Number(span.duration)).sort();
    /** @param {number} thousandths */
    const rank = (thousandths) =>
      times.length ? times[Math.ceil((times.length * thousandths) / 1000) - 1] : null;
    /** @param {"duration" | "scanned" | "reclaimed" | "anon" | "written"} key */
    const sum = (key) => members.some((span) => span[key] !== null) ?
      members.reduce((sofar, span) => sofar + Number(span[key]), 0) : null;
    const scanned = sum("scanned"), reclaimed = sum("reclaimed");
    return { name, times, count: members.length, total: sum("duration"), p50: rank(500),
      p99: rank(990), max: rank(1000), scanned, reclaimed, anon: sum("anon"),
      written: sum("written"), efficiency: scanned ? Number(reclaimed) / scanned : null };
  };

  /** @param {Span[]} some @param {(span: Span) => string | null} nameOf null leaves it out */
  const groupBy = (some, nameOf) => {
    /** @type {Map<string, Span[]>} */
    const groups = new Map();
    for (const span of some) {
      const name = nameOf(span);
      if (name === null) continue;
      const members = groups.get(name) || [];
      members.push(span);
      groups.set(name, members);
    }
    return Array.from(groups, ([name, members]) => summarize(name, members));
  };

  /** @param {number} fraction */
  const formatFraction = (fraction) => formatShare(fraction, 1);

  /** @param {number | null} value @param {(value: number) => string} format */
  const orDash = (value, format) => value === null ? "–" : format(value);

  /** @param {Span} span */
  const describe = (span) => [
    `${span.kind}: ${orDash(span.duration, formatDuration)}`,
    `${span.task}, at ${formatDuration(span.start)}, order ${orDash(span.order, String)}`,
    `Scanned ${orDash(span.scanned, formatCount)}, reclaimed ` +
      `${orDash(span.reclaimed, formatCount)}, written ${orDash(span.written, formatCount)}`,
  ];

  /** @type {Span[]} of the chosen kinds, at all times */
  let plotted = [];
  /** @type {TimeRange} */
  let view = { from: 0, to: 1 };
  let lowest = 0, highest = 1; // powers of ten

  const plotLeft = () => Math.min(200, Math.round(plot.width / 3));

  /** @param {Span} span */
  const xOf = (span) =>
    plotLeft() + ((span.start - view.from) / (view.to - view.from)) * (plot.width - plotLeft());

  /** @param {number | null} duration */
  const yOf = (duration) => PLOT_MARGIN + (PLOT_HEIGHT - 2 * PLOT_MARGIN) *
    (highest - Math.max(lowest, Math.log10(Number(duration)))) / (highest - lowest);

  /** @param {CanvasRenderingContext2D} context */
  const paintPlot = (context) => {
    context.textAlign = "right";
    for (let power = lowest; power <= highest; power++) {
      context.fillStyle = colour("line");
      context.fillRect(plotLeft(), Math.round(yOf(10 ** power)), plot.width, 1);
      context.fillStyle = colour("muted");
      context.fillText(formatDuration(10 ** power), plotLeft() - 10, yOf(10 ** power));
    }
    context.globalAlpha = 0.75;
    for (const kind of kinds) {
      const painted = new Set();
      context.fillStyle = context.strokeStyle = colour(seriesOf(kind));
      for (const span of plotted) {
        if (span.kind !== kind || span.start < view.from || span.start > view.to) continue;
        const x = Math.round(xOf(span)), y = Math.round(yOf(span.duration));
        const spot = 2 * (x * PLOT_HEIGHT + y) + Number(Boolean(span.written));
        if (painted.has(spot)) continue;
        painted.add(spot);
        context.beginPath();
        context.arc(x, y, 2.5, 0, 2 * Math.PI);
        context.stroke();
        if (span.written) context.fill();
      }
    }
  };

  const plot = new Viewport("plot", paintPlot);
  plot.canvas.onmousemove = (event) => {
    let nearest, least = 8;
    for (const span of plotted) {
      const distance = Math.hypot(xOf(span) - event.offsetX, yOf(span.duration) - event.offsetY);
      if (distance < least) [nearest, least] = [span, distance];
    }
    showTooltip(event, nearest ? describe(nearest) : []);
  };

  /** @param {string} kind @returns {Lane} */
  const laneOf = (kind) => {
    const members = whole(spans).filter((span) => span.kind === kind);
    /** @param {TimeRange} range */
    const during = (range) => members.filter((span) =>
      span.start <= range.to && span.start + Number(span.duration) >= range.from);
    return {
      label: kind,
      detail: formatCount(members.length),
      paint(context, range, width, height) {
        const scale = width / (range.to - range.from);
        context.fillStyle = colour(seriesOf(kind));
        context.globalAlpha = 0.5;
        for (const span of during(range))
          context.fillRect((span.start - range.from) * scale, 2,
            Math.max(1, Number(span.duration) * scale), height - 4);
      },
      describe: (under) => [`Under way: ${formatCount(during(under).length)}`],
    };
  };

  /** Takes the plot above it along when it zooms. */
  class PlotTimeline extends Timeline {
    /** @param {Lane[]} [lanes] */
    show(lanes) {
      super.show(lanes);
      if (view === this.view) return;
      view = this.view;
      plot.draw();
    }
  }

  /** @param {string} title @param {boolean} byTotal @returns {DataTable<Group>} */
  const groupTable = (title, byTotal) => new DataTable([
    { title, value: (group) => group.name, wide: true },
    { title: "Count", value: (group) => group.count, format: formatCount },
    { title: "Total", value: (group) => group.total, format: formatDuration },
    { title: "p50", value: (group) => group.p50, format: formatDuration },
    { title: "p99", value: (group) => group.p99, format: formatDuration },
    { title: "Max", value: (group) => group.max, format: formatDuration },
    { title: "Efficiency", value: (group) => group.efficiency, format: formatFraction },
  ], { sortBy: byTotal ? 2 : -1 });

  const compared = groupTable("Spans", false), orders = groupTable("Order", false);
  const tasks = groupTable("Task", true), cgroups = groupTable("Cgroup", true);
  const figures = element("div", { id: "figures" });
  const histogram = element("div", { id: "histogram" });
  const stack = element("div", { id: "stack", className: "scroll" });

  /** @param {Span | undefined} span */
  const showStack = (span) => {
    const frames = span ? span.stack.split(";").slice(1).reverse() : [];
    worst.choose(span);
    stack.replaceChildren(...frames.map((frame) => element("div", {}, element("code", {}, frame))));
  };

  /** @type {DataTable<Span>} */
  const worst = new DataTable([
    { title: "Latency", value: (span) => span.duration, format: formatDuration },
    { title: "At", value: (span) => span.start, format: formatDuration },
    { title: "Kind", value: (span) => span.kind,
      swatch: (span) => `var(--${seriesOf(span.kind)})` },
    { title: "Task", value: (span) => span.task },
    { title: "Order", value: (span) => span.order, format: String },
    { title: "Scanned", value: (span) => span.scanned, format: formatCount },
    { title: "Reclaimed", value: (span) => span.reclaimed, format: formatCount },
    { title: "Written", value: (span) => span.written, format: formatCount },
    { title: "GFP flags", value: (span) => span.flags || null, wide: true },
  ], { sortBy: 0, onChoose: (/** @type {Span} */ span) => showStack(span) });

  /** @param {Float64Array} times in order */
  const histogramOf = (times) => {
    /** @param {number} time */
    const bucketOf = (time) => time < 1000 ? 0 : Math.floor(Math.log2(time / 1000)) + 1;
    /** @param {number} bucket */
    const floorOf = (bucket) => formatDuration(bucket ? 500 * 2 ** bucket : 0);
    if (!times.length) return "No whole spans";
    const first = bucketOf(times[0]);
    const counts = new Array(bucketOf(times[times.length - 1]) - first + 1).fill(0);
    for (const time of times) counts[bucketOf(time) - first]++;
    const chart = barChart(counts.map((count, index) => ({
      label: index % Math.ceil(counts.length / 9) ? "\u00a0" : floorOf(first + index),
      value: count,
      tooltip: [`${floorOf(first + index)} to ${floorOf(first + index + 1)}`,
        `${formatCount(count)} (${formatShare(count, times.length)})`],
    })));
    chart.querySelectorAll("span").forEach((label) => label.style.overflow = "visible");
    return chart;
  };

  /** @param {Group} all */
  const tilesOf = (all) => tiles([
    [all.count > all.times.length ?
      `spans, ${formatCount(all.count - all.times.length)} of unknown length` : "spans",
    formatCount(all.count)],
    ["in total", orDash(all.total, formatDuration)],
    ["median", orDash(all.p50, formatDuration)],
    ["p99", orDash(all.p99, formatDuration)],
    ["longest", orDash(all.max, formatDuration)],
    [`pages reclaimed, ${orDash(all.anon, formatCount)} anon`, orDash(all.reclaimed, formatCount)],
    [`of ${orDash(all.scanned, formatCount)} scanned`, orDash(all.efficiency, formatFraction)],
    ["writes", orDash(all.written, formatCount)],
  ]);

  const choice = element("select", { id: "kind", title: "Kind of span" },
    element("option", { value: "" }, "Stalls: direct, memcg, node and direct compaction"),
    ...kinds.map((kind) => element("option", {}, kind)));

  const ofChosenKind = () =>
    spans.filter(({ kind, isStall }) => choice.value ? kind === choice.value : isStall);

  /** @param {TimeRange | null} range */
  const showStatistics = (range) => {
    const chosen = ofChosenKind().filter(({ start }) =>
      !range || (start >= range.from && start <= range.to));
    const all = summarize("", chosen), timed = whole(chosen);
    const byOrder = timed.filter((span) => span.order !== null)
      .sort((a, b) => Number(a.order) - Number(b.order));
    /** @param {Span} span */
    const pageout = ({ written }) =>
      written === null ? null : written ? "with pageout" : "without pageout";
    figures.replaceChildren(tilesOf(all));
    histogram.replaceChildren(histogramOf(all.times));
    const compactions = timed.filter((span) => span.kind === "compaction");
    compared.show([...groupBy(timed, pageout), ...groupBy([...byOrder, ...compactions],
      (span) => span.order === 0 ? "order 0" : "high order")]);
    orders.show(groupBy(byOrder, (span) => String(span.order)));
    tasks.show(groupBy(chosen, (span) => span.task));
    cgroups.show(groupBy(chosen, (span) => span.cgroup));
    worst.show(timed.sort((a, b) => Number(b.duration) - Number(a.duration)).slice(0, WORST_SHOWN));
    showStack(worst.rows[0]);
  };

  const timeline = new PlotTimeline({
    duration: data.duration, lanes: kinds.map(laneOf), gaps: data.gaps, onSelect: showStatistics,
  });

  // The plot has the timeline's x axis, so a drag can start in either.
  plot.canvas.onpointerdown = timeline.viewport.canvas.onpointerdown;

  const showKind = () => {
    plotted = whole(ofChosenKind());
    const { times } = summarize("", plotted);
    lowest = Math.floor(Math.log10(times.find(Boolean) || 1000));
    highest = Math.max(lowest + 1, Math.ceil(Math.log10(times[times.length - 1] || 1)));
    plot.resize(PLOT_HEIGHT);
    showStatistics(timeline.selection);
  };

  /** @type {DataTable<{counter: string, meaning: string, growth: number, events?: number}>} */
  const vmstat = new DataTable([
    { title: "Counter", value: (row) => row.counter },
    { title: "Growth", value: (row) => row.growth, format: formatCount },
    { title: "Events", value: (row) => row.events === undefined ? null : row.events,
      format: formatCount },
    { title: "Meaning", value: (row) => row.meaning, wide: true },
  ]);

  /**
   * @typedef {{name: string, explained?: number, stalled?: number, unexplained?: number}} Pressure
   */

  /** @type {DataTable<Pressure>} */
  const pressure = new DataTable([
    { title: "Of", value: (row) => row.name, wide: true },
    { title: "Stalled", value: (row) => row.stalled ?? null, format: formatDuration },
    { title: "In spans", value: (row) => row.explained ?? null, format: formatDuration },
    { title: "Unexplained", value: (row) => row.unexplained ?? null, format: formatDuration },
  ]);
  const pressureHint = element("p", { className: "hint" },
    data.pressure.some((/** @type {Pressure} */ row) => row.stalled === undefined) ?
      `The total is unknown: ${data.pressureUnknown}.` : `${data.pressureCaveat}.`);

  /** @param {string} id @param {string} title @param {Child[]} content */
  const section = (id, title, ...content) => Object.assign(card(title, [], ...content), { id });

  const hint = element("span", { className: "hint" }, "Filled dots wrote pages out.");
  pageAdd(
    figures,
    card("Latency over time", [choice, hint, ...timeline.controls], plot.element, timeline.element),
    columns(card("Distribution", [], histogram), section("compared", "Compared", compared.element)),
    columns(section("tasks", "By task", tasks.element),
      section("orders", "By order", orders.element)),
    section("cgroups", "By cgroup", cgroups.element),
    section("pressure", "Time stalled for memory, by the kernel's account (PSI)",
      pressure.show(data.pressure).element, pressureHint),
    section("worst", "Longest spans", worst.element));
  if (spans.some((span) => span.stack)) pageAdd(card("Stack of the chosen span", [], stack));
  if (data.vmstat.length)
    pageAdd(section("vmstat", "/proc/vmstat (the whole machine) beside the events",
      vmstat.show(data.vmstat).element));
  if (kinds.length && !spans.some((span) => span.isStall)) choice.value = kinds[0];
  choice.onchange = showKind;
  showKind();
}
