// Draws a stream: its states and labels as strips, and a panel for each feature.

import { $, colour, html, svg, swatch, update } from "./dom.js";
import { length, moment, roundNumbers, ticks } from "./times.js";

const LEFT = 58, RIGHT = 6, STRIP = 24, NAME = 22, AXIS = 36;

// Between times and pixels, for a window from `start` to `end`.
export function scaleOf({ start, end }) {
  const right = $("timeline").clientWidth - RIGHT, perPixel = (end - start) / (right - LEFT);
  return {
    left: LEFT,
    right,
    perPixel,
    x: (time) => LEFT + (time - start) / perPixel,
    time: (x) => start + (x - LEFT) * perPixel,
  };
}

// A rectangle between two times, cut to the window. It is at least a pixel wide.
function box(scale, [start, end], y, height, attributes) {
  const left = Math.max(scale.left, scale.x(start)), right = Math.min(scale.right, scale.x(end));
  return right < left ? [] : [svg("rect", { x: left, y, width: Math.max(1, right - left), height, ...attributes })];
}

function strip(scale, bands, y, names, kind) {
  return bands.flatMap((band) => {
    const shapes = box(scale, band, y, STRIP, { class: kind, fill: colour(band[2]) }), name = names[band[2]];
    if (shapes[0]?.getAttribute("width") > 12 + 7.5 * name.length) {
      shapes.push(svg("text", { class: "on-band", x: Number(shapes[0].getAttribute("x")) + 5, y: y + 16 }, name));
    }
    return shapes;
  });
}

const spelled = (feature, value) => String(feature.symbols?.[value] ?? value);

// A value holds until the next, but not through a gap.
function curve(feature, gaps, x, y) {
  const gapStarts = gaps.map(([start]) => start), path = [];
  let isDrawing = false, gap = 0;
  feature.times.forEach((time, n) => {
    for (; gapStarts[gap] < time; gap++) isDrawing = false;
    const low = feature.lows[n], high = feature.highs[n], at = Math.max(-1e4, Math.min(1e4, x(time))).toFixed(1);
    if (isDrawing) path.push(`H${at}`);
    else if (low !== null) path.push(`M${at} ${y(low)}h0`);
    isDrawing = low !== null;
    if (isDrawing) path.push(low === high ? `V${y(low)}` : `V${y(high)}V${y(low)}`);
  });
  return path.join("");
}

function panel(scale, feature, gaps, top, height) {
  const values = [...feature.lows, ...feature.highs].filter((value) => value !== null);
  let [low, high] = feature.symbols ? [0, feature.symbols.length - 1] : [Math.min(...values), Math.max(...values)];
  const title = svg("text", { class: "name", x: scale.left, y: top - 6 }, values.length ? feature.name : `${feature.name}: no value`);
  if (!values.length) return [title];
  const marks = feature.symbols ? [...feature.symbols.keys()].filter((n) => n % Math.ceil((high + 1) * 16 / height) === 0)
    : low === high ? [low] : roundNumbers(low, high, Math.max(3, height / 40));
  if (low === high) [low, high] = [low - 1, high + 1];
  const y = (value) => (top + height - 7 - ((height - 14) * (value - low)) / (high - low)).toFixed(1);
  const short = (text) => (text.length <= 8 ? text : feature.symbols ? `${text.slice(0, 7)}…` : Number(text).toPrecision(4));
  return [
    title,
    ...marks.flatMap((mark) => [
      svg("line", { class: "rule", x1: scale.left, x2: scale.right, y1: y(mark), y2: y(mark) }),
      svg("text", { class: "value", x: scale.left - 5, y: Number(y(mark)) + 4, "text-anchor": "end" }, short(spelled(feature, mark))),
    ]),
    svg("path", { class: "reading", "clip-path": "url(#plot)", d: curve(feature, gaps, scale.x, y) }),
  ];
}

function timeAxis(scale, window, axis, top, bottom) {
  return ticks(window.start, window.end, (scale.right - scale.left) / 85, axis).flatMap(([time, ...lines]) => {
    const x = scale.x(time), anchor = x > scale.right - 40 ? "end" : "middle";
    return [
      svg("line", { class: "rule", x1: x, x2: x, y1: top, y2: bottom }),
      ...lines.map((line, n) => svg("text", { class: "time", x, y: 12 + 14 * (1 - n), "text-anchor": anchor }, line ?? "")),
    ];
  });
}

// `labels` are bands like the stays, or null if they have no strip. `names` are those of both.
export function drawChart(data, window, labels, names) {
  const scale = scaleOf(window), strips = [], tints = [], panels = [];
  const stripName = (text, y) => svg("text", { x: scale.left - 5, y: y + 16, "text-anchor": "end" }, text);
  let y = AXIS;
  if (data.states.length) {
    strips.push(stripName("state", y),
      ...strip(scale, data.stays, y, names, "final"),
      ...strip(scale, data.provisional, y, names, "provisional"),
      ...data.provisional.flatMap((band) => box(scale, band, y, STRIP, { fill: "url(#hatch)" })),
      ...data.estimated.flatMap((band) => box(scale, band, y + STRIP - 4, 4, { class: "estimated" })));
    y += STRIP + 3;
  }
  if (labels) {
    strips.push(stripName("label", y), ...box(scale, [window.start, window.end], y, STRIP, { class: "gap" }),
      ...strip(scale, labels, y, names, "label"));
    y += STRIP + 3;
  }
  const height = Math.max(72, Math.min(260, Math.round(420 / data.features.length))), top = y;
  for (const feature of data.features) {
    panels.push(...panel(scale, feature, data.gaps, y + NAME, height));
    y += NAME + height;
  }
  for (const band of data.states.length ? data.stays : labels ?? []) {
    tints.push(...box(scale, band, top, y - top, { fill: colour(band[2]), opacity: 0.14 }));
  }
  $("timeline").setAttribute("height", y + 4);
  $("timeline").replaceChildren(
    svg("pattern", { id: "hatch", width: 6, height: 6, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" },
      svg("rect", { width: 3, height: 6, fill: "Canvas", opacity: 0.8 })),
    svg("clipPath", { id: "plot" }, svg("rect", { x: scale.left - 1, width: scale.right - scale.left + 3, height: y })),
    ...tints,
    ...data.gaps.flatMap((gap) => box(scale, gap, top, y - top, { class: "gap no-readings" })),
    ...timeAxis(scale, window, data.axis, AXIS - 4, y),
    ...strips,
    ...panels,
    svg("g", { id: "marks" }));
}

function readoutAt(time, data, labels, names, perPixel) {
  const within = ([start, end]) => start <= time && time < Math.max(end, start + perPixel);
  const lines = [html("b", {}, moment(time, data.axis))];
  const stay = data.stays.findLast(within), pending = data.provisional.findLast(within), label = labels?.findLast(within);
  const line = (band, text) => lines.push(html("div", {}, swatch(band[2]), `${names[band[2]]}${text}`));
  if (pending) line(pending, ", provisional");
  else if (stay) line(stay, ` for ${length(stay[1] - stay[0], data.axis)}${data.estimated.some(within) ? ", estimated" : ""}`);
  if (label) line(label, ", as labelled");
  if (data.gaps.some(([start, end]) => start + perPixel < time && time < end)) return [...lines, html("div", {}, "no readings")];
  for (const feature of data.features) {
    const n = feature.times.findLastIndex((at) => at <= time), low = feature.lows[n], high = feature.highs[n];
    const range = low === high ? spelled(feature, low) : `${spelled(feature, low)} to ${spelled(feature, high)}`;
    lines.push(html("div", {}, `${feature.name}: ${low == null ? "no value" : range}`));
  }
  return lines;
}

// The pointer with its readout, and the selected stretch. Either may be null.
export function drawMarks(data, window, labels, names, pointer, selection) {
  const scale = scaleOf(window), height = $("timeline").getAttribute("height") - AXIS, readout = $("readout");
  const marks = selection ? box(scale, selection, AXIS - 2, height, { class: "selected" }) : [];
  readout.hidden = !pointer || pointer.time < window.start || pointer.time > window.end;
  if (!readout.hidden) {
    const x = scale.x(pointer.time), isOnTheRight = x > (scale.left + scale.right) / 2;
    marks.push(svg("line", { class: "pointer", x1: x, x2: x, y1: AXIS, y2: AXIS + height }));
    update(readout, ...readoutAt(pointer.time, data, labels, names, scale.perPixel));
    readout.style.left = isOnTheRight ? "" : `${x + 12}px`;
    readout.style.right = isOnTheRight ? `${$("timeline").clientWidth - x + 12}px` : "";
    readout.style.top = `${Math.max(AXIS + 60, Math.min(pointer.y ?? 0, AXIS + height - readout.offsetHeight))}px`;
  }
  $("marks").replaceChildren(...marks);
}
