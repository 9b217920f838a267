// Polls the service and redraws. Whatever comes from it goes into text nodes, never into markup.

// Okabe and Ito's colours, which colour-blind readers can tell apart.
const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#999999"];
const PANEL = 110, LABEL = 20, STRIP = 16;
const $ = (id) => document.getElementById(id);
const colour = (position) => COLOURS[position % COLOURS.length];
let page = 0, chosen = null, latest = 0;

function html(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function swatch(position) {
  const node = html("span");
  node.className = position === "hatched" ? "swatch hatched" : "swatch";
  if (Number.isInteger(position)) node.style.background = colour(position);
  return node;
}

function ago(time) {
  if (!time) return "never";
  const seconds = Math.max(0, (Date.now() - time) / 1000);
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= size) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit} ago`;
}

async function ask(path, query) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, {
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(10000),
  });
  $("login").hidden = response.status !== 401;
  $("main").hidden = response.status === 401;
  if (!response.ok) throw new Error(response.status === 401 ? "needs a token" : "service not reachable");
  return response.json();
}

// Rows stay and their cells are refilled, so that a refresh takes neither the focus nor a click.
function drawList({ streams, total, pageSize }) {
  const body = $("streams");
  while (body.rows.length > streams.length) body.deleteRow(-1);
  streams.forEach((stream, n) => {
    const row = body.rows[n] ?? body.appendChild(html("tr", ...[0, 1, 2, 3].map(() => html("td"))));
    const cells = [
      stream.stream === stream.decoder ? [stream.stream] : [stream.stream, " ", html("small", stream.decoder)],
      [swatch(stream.colour), stream.state ?? "no signal"],
      [stream.lag],
      [ago(stream.arrived)],
    ];
    cells.forEach((content, c) => {
      const text = html("td", ...content);
      if (!text.isEqualNode(row.cells[c])) row.cells[c].replaceChildren(...text.childNodes);
    });
    row.tabIndex = 0;
    row.className = chosen?.decoder === stream.decoder && chosen.stream === stream.stream ? "chosen" : "";
    row.onclick = async () => {
      chosen = stream;
      await refresh();
      $("detail").scrollIntoView({ block: "nearest" });
    };
    row.onkeydown = (event) => event.key === "Enter" && row.click();
  });
  const first = page * pageSize;
  $("range").textContent = total ? `${first + 1} to ${first + streams.length} of ${total.toLocaleString()}` : "No streams";
  $("previous").disabled = page === 0;
  $("next").disabled = first + pageSize >= total;
}

function drawProblems(problems) {
  $("problems").replaceChildren(...problems.map(({ topic, field, cause, time }) =>
    html("li", html("b", topic), " ", html("small", ago(time)), html("br"), field ? `${field} ${cause}` : cause)));
}

function drawTimeline({ states, features, steps }) {
  $("detail").hidden = false;
  $("title").textContent = chosen.stream;
  $("legend").replaceChildren(
    ...states.slice(0, 32).map((state, n) => html("span", swatch(n), state)),
    html("span", swatch("hatched"), "provisional"));
  const chart = $("timeline"), width = chart.clientWidth, dx = width / Math.max(steps.length, 30);
  const height = STRIP + features.length * (LABEL + PANEL), shapes = [];
  const bands = [[0, STRIP, 1], ...features.map((_, f) => [STRIP + LABEL + f * (LABEL + PANEL), PANEL, 0.25])];
  for (let from = 0, to = 1; from < steps.length; from = to++) {
    const { state, final } = steps[from];
    while (to < steps.length && steps[to].state === state && steps[to].final === final) to++;
    for (const [y, tall, opacity] of bands) {
      const box = { x: from * dx, y, width: (to - from) * dx, height: tall };
      shapes.push(svg("rect", { ...box, opacity, fill: colour(states.indexOf(state)), class: final ? "final" : "provisional" },
        svg("title", {}, state)));
      if (!final) shapes.push(svg("rect", { ...box, fill: "url(#hatch)", "pointer-events": "none" }));
    }
  }
  features.forEach(({ name, symbols }, f) => {
    const values = steps.map((step) => step.values[f]), seen = values.filter((value) => value !== null);
    const low = Math.min(...seen), high = Math.max(...seen), top = bands[f + 1][0];
    const show = (value) => symbols?.[value] ?? Number(value.toPrecision(4));
    const y = (value) => top + PANEL - 6 - (PANEL - 12) * (high > low ? (value - low) / (high - low) : 0.5);
    const path = values.map((value, t) =>
      value === null ? "" : `${values[t - 1] == null ? "M" : "L"}${(t + 0.5) * dx} ${y(value)}h0`);
    const range = seen.length ? `: ${show(seen.at(-1))} (${show(low)} to ${show(high)})` : ": no value";
    shapes.push(svg("text", { y: top - 5 }, name + range), svg("path", { class: "reading", d: path.join("") }));
  });
  const clock = (step) => new Date(step.time).toLocaleTimeString();
  shapes.push(svg("text", { y: height + 15 }, steps.length ? clock(steps[0]) : "No steps in memory. New ones appear here."));
  if (steps.length * dx > 180) shapes.push(svg("text", { x: steps.length * dx, y: height + 15, "text-anchor": "end" }, clock(steps.at(-1))));
  const hatch = svg("pattern", { id: "hatch", width: 6, height: 6, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" },
    svg("rect", { width: 3, height: 6, fill: "Canvas", opacity: 0.8 }));
  chart.setAttribute("height", height + 20);
  chart.replaceChildren(hatch, ...shapes);
}

async function refresh() {
  const mine = ++latest;
  let status;
  try {
    const list = await ask("api/streams", { search: $("search").value, page });
    chosen ??= list.streams[0];
    const detail = chosen && await ask("api/stream", { decoder: chosen.decoder, stream: chosen.stream });
    if (mine !== latest) return;
    drawList(list);
    drawProblems(list.problems);
    if (detail) drawTimeline(detail);
    status = list.online ? "live" : "no broker";
  } catch (error) {
    status = error.name === "Error" ? error.message : "service not reachable";
  }
  $("status").textContent = status;
  $("status").className = status === "live" ? "" : "down";
}

$("search").oninput = () => { page = 0; refresh(); };
$("previous").onclick = () => { page--; refresh(); };
$("next").onclick = () => { page++; refresh(); };
$("login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", $("token").value);
  refresh();
};
for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((resume) => setTimeout(resume, 500));
}
