// The chosen stream: its chart, its stays, and the tools for moving about and labelling.

import { change, view } from "./address.js";
import { ask } from "./api.js";
import { drawChart, drawMarks } from "./chart.js";
import { $, enable, html, onPress, swatch, update } from "./dom.js";
import { watchGestures } from "./gestures.js";
import { Labels } from "./labels.js";
import { nameOf, summaryOf } from "./list.js";
import { DAY, HOUR, length, MINUTE, moment } from "./times.js";

const SPANS = { "1 min": MINUTE, "1 h": HOUR, "6 h": 6 * HOUR, "1 d": DAY, "7 d": 7 * DAY, "30 d": 30 * DAY };
const SHORTEST = 10, LONGEST = 50 * 365 * DAY;
const NO_LABEL = /^(unknown|unavailable|null|nan|n\/a|na|#n\/a|-|\?)$/i;
const labelsByStream = new Map();
let data = null, labels = null, shown = null; // the last answer, its labels, and the window
let pointer = null, selection = null, isLabelling = false, isFile = false;
let isAsking = false, mustAskAgain = false, askedAt = -Infinity, remembered = null;

const names = () => [...new Set([...data.states, ...labels.everNamed])];
function labelBands() {
  const known = names();
  return isLabelling || labels.stretches.length ? labels.stretches.map(([from, to, state]) => [from, to, known.indexOf(state)]) : null;
}

function report(text, isBad = false) {
  update($("saved"), text);
  $("saved").className = isBad ? "down" : "";
}

async function labelsOf(name) {
  const key = JSON.stringify(name);
  if (!labelsByStream.has(key)) labelsByStream.set(key, await new Labels(name, isFile, report).load());
  return labelsByStream.get(key);
}

// One request at a time. If the view has moved meanwhile, another follows.
async function load() {
  if (isAsking) return void (mustAskAgain = true);
  isAsking = true;
  do {
    mustAskAgain = false;
    askedAt = performance.now();
    const { decoder, stream, end, span } = view(), name = { decoder, stream };
    if (stream == null) break;
    try {
      const answer = await ask("api/stream", { ...name, end, span, width: Math.round($("detail").clientWidth) });
      const own = await labelsOf(name);
      if (own !== labels) {
        pointer = selection = null;
        report("");
      }
      if (!(mustAskAgain || remembered) || own !== labels) shown = { start: answer.start, end: answer.end };
      [data, labels] = [answer, own];
      update($("detail-error"));
      $("content").hidden = false;
      draw();
    } catch (error) {
      const isAnother = labels?.name.decoder !== decoder || labels.name.stream !== stream;
      if (error.status === 404 || isAnother) data = null;
      $("content").hidden = !data;
      if (!data) update($("summary"));
      update($("detail-error"), error.message);
    }
  } while (mustAskAgain);
  isAsking = false;
}

// A wide window changes slowly, and is costly to read.
export function refreshDetail(list, now, hasMoved) {
  const chosen = view();
  if (list.file && !isFile) isFile = isLabelling = true;
  $("detail").hidden = chosen.stream == null;
  if ($("detail").hidden) return;
  update($("title"), nameOf(chosen));
  document.title = `${nameOf(chosen)} · streamhmm`;
  const isChosen = ({ decoder, stream }) => decoder === chosen.decoder && stream === chosen.stream;
  const summary = [...list.streams, data?.summary].find((each) => each && isChosen(each));
  update($("summary"), ...(summary ? summaryOf(summary, list.decoders[chosen.decoder], now) : []));
  const patience = shown ? Math.min(30e3, (shown.end - shown.start) / 20e3) : 0;
  if (hasMoved || !data || (!isFile && performance.now() - askedAt > patience)) load();
}

function drawTools() {
  const { end, span } = view(), known = names();
  const spans = data.axis === "rows" ? {} : SPANS, choices = Object.entries(isFile ? { ...spans, All: "" } : spans);
  update($("spans"), ...choices.map(([text, value]) => html("button", { value, "aria-pressed": value === (span ?? "") }, text)));
  $("latest").hidden = isFile;
  $("latest").setAttribute("aria-pressed", end == null);
  $("labelling").setAttribute("aria-pressed", isLabelling);
  $("timeline").classList.toggle("selecting", isLabelling);
  $("labeller").hidden = !isLabelling;
  const stretch = selection && `${moment(selection[0], data.axis)}, for ${length(selection[1] - selection[0], data.axis)}, is:`;
  update($("selection"), stretch ?? "Drag over a stretch, and then name its state.");
  update($("choices"), ...known.slice(0, 40).map((value, n) =>
    html("button", { type: "button", value, "aria-disabled": !selection }, swatch(n), value)));
  for (const id of ["apply", "erase"]) enable($(id), Boolean(selection));
  enable($("undo"), labels.canUndo);
  $("download").hidden = isFile;
  $("from-decoded").hidden = !data.states.length;
  $("decoded").checked = labels.decoded;
  const patterns = { provisional: data.provisional, estimated: data.estimated, gap: data.gaps };
  update($("legend"),
    ...known.slice(0, 40).map((state, n) => html("span", {}, swatch(n), state)),
    ...Object.keys(patterns).filter((kind) => patterns[kind].length).map((kind) => html("span", {}, swatch(kind), kind)),
    html("small", {}, data.steps ? `${data.steps.toLocaleString()} ${isFile ? "rows" : "steps"}` : "No readings in this time"),
    html("small", {}, data.undrawn ? `${data.undrawn} more features are not drawn` : ""));
}

function drawStays() {
  const { listed, stayCount, axis } = data;
  const isGoingOn = (start) => start === data.summary.since;
  $("stays-title").hidden = $("stay-table").hidden = !stayCount;
  update($("stays-title"), stayCount > listed.length ? `The last ${listed.length} of ${stayCount.toLocaleString()} stays` : "Stays");
  update($("stays"), ...listed.toReversed().map(([start, end, state]) => html("tr", {},
    html("td", {}, swatch(state), data.states[state]),
    html("td", {}, moment(start, axis)),
    html("td", {}, length(end - start, axis) + (isGoingOn(start) ? " so far" : "")),
    html("td", {}, html("button", { value: `${start} ${end}` }, "Select")))));
}

const mark = () => data && drawMarks(data, shown, labelBands(), names(), pointer, selection);

function draw() {
  if (!data) return;
  drawTools();
  drawStays();
  drawChart(data, shown, labelBands(), names());
  mark();
}

function move(start, end) {
  const span = Math.round(Math.min(LONGEST, Math.max(SHORTEST, end - start)));
  if (Math.abs(span - (end - start)) > 1) return;
  shown = { start: Math.round(end) - span, end: Math.round(end) };
  // Browsers limit how often the address may change.
  remembered ??= setTimeout(() => {
    remembered = null;
    change({ end: shown.end, span: shown.end - shown.start });
    load();
  }, 120);
  drawChart(data, shown, labelBands(), names());
  mark();
}

function select(a, b) {
  selection = [Math.min(a, b), Math.max(a, b)].map((time) => Math.round(time * 1e3) / 1e3);
  const wasLabelling = isLabelling;
  isLabelling = true;
  if (!wasLabelling) return draw();
  drawTools();
  mark();
}

function paint(state) {
  if (!selection) return;
  if (NO_LABEL.test(state)) return report(`“${state}” would be read as no label. Use another name.`, true);
  labels.paint(...selection, names().find((name) => name.toLowerCase() === state.toLowerCase()) ?? state);
  selection = null;
  $("new-state").value = "";
  draw();
}

function undo() {
  if (labels?.canUndo) labels.undo();
  draw();
}

function show(changes) {
  change(changes);
  load();
}

const zoom = watchGestures({
  window: () => shown,
  isLabelling: () => isLabelling,
  pointer: () => pointer,
  move,
  select,
  point(to) {
    pointer = to;
    mark();
  },
});
const middle = () => (shown.start + shown.end) / 2;
const shift = (share) => move(shown.start + share * (shown.end - shown.start), shown.end + share * (shown.end - shown.start));
const onChoice = (id, act) => {
  $(id).onclick = (event) => event.target.closest("button") && act(event.target.closest("button").value);
};

onPress($("zoom-in"), () => zoom(0.5, middle()));
onPress($("zoom-out"), () => zoom(2, middle()));
onPress($("earlier"), () => shift(-0.5));
onPress($("later"), () => shift(0.5));
onPress($("latest"), () => show({ end: null }));
onPress($("undo"), undo);
onPress($("erase"), () => paint(""));
onPress($("download"), () => labels.download(shown));
onPress($("labelling"), () => {
  isLabelling = !isLabelling;
  selection = null;
  draw();
});
onChoice("spans", (span) => show({ span, end: span && view().end != null ? Math.min(middle() + span / 2, data.latest) : null }));
onChoice("choices", paint);
onChoice("stays", (times) => {
  select(...times.split(" ").map(Number));
  $("choices").firstChild.focus();
});
$("naming").onsubmit = (event) => {
  event.preventDefault();
  const state = $("new-state").value.replace(/\p{Cc}/gu, " ").trim();
  if (state) paint(state);
};
$("decoded").onchange = () => {
  labels.decoded = $("decoded").checked;
  labels.save();
};
addEventListener("keydown", (event) => {
  if ((event.ctrlKey || event.metaKey) && event.key === "z" && !event.target.matches("input")) undo();
  if (event.key === "Escape" && selection) {
    selection = null;
    draw();
  }
});
addEventListener("storage", async (event) => {
  await Promise.all([...labelsByStream.values()].map((each) => each.followOtherTabs(event)));
  draw();
});
addEventListener("resize", () => {
  draw();
  if (data) load();
});
