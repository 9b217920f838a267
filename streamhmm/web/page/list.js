// The list of streams, its filters, and what was refused.

import { addressWith, view } from "./address.js";
import { $, enable, html, swatch, update } from "./dom.js";
import { briefly, roughly } from "./times.js";

const ago = (time, now) => `${roughly(now - time)} ago`;

export const nameOf = ({ decoder, stream }) => stream || decoder;

function stateOf(stream, states = []) {
  return stream.state == null ? [stream.note] : [swatch(states.indexOf(stream.state)), stream.state];
}

// One sentence on how a stream stands.
export function summaryOf(stream, states, now) {
  const parts = [];
  if (stream.since != null) parts.push(`since ${briefly(stream.since, now)}`);
  if (stream.expectedEnd != null) parts.push(`expected to end ${briefly(stream.expectedEnd, now)}`);
  if (stream.provisional && stream.provisional !== stream.state) parts.push(`may now be ${stream.provisional}`);
  if (stream.arrived) parts.push(`last message ${ago(stream.arrived, now)}`);
  return [html("b", {}, ...stateOf(stream, states)), parts.map((part) => ` · ${part}`).join("")];
}

function row(stream, states, now) {
  const shown = view(), { decoder, stream: name } = stream;
  const isChosen = shown.decoder === decoder && shown.stream === name;
  const heard = stream.arrived ? ago(stream.arrived, now) : "";
  const since = stream.since == null ? "" : `since ${briefly(stream.since, now)}`;
  const until = stream.expectedEnd == null ? "" : `, to about ${briefly(stream.expectedEnd, now)}`;
  const link = { href: addressWith({ decoder, stream: name, end: null }), "aria-current": isChosen };
  return html("li", {}, html("a", link,
    html("b", {}, nameOf(stream)),
    html("span", { class: "state" }, ...stateOf(stream, states)),
    html("small", {}, [decoder, heard].filter(Boolean).join(" · ")),
    html("small", {}, since + until)));
}

function fillFilter(select, everything, choices, chosen = "") {
  const values = [...new Set([...choices, chosen].filter(Boolean))];
  select.hidden = !values.length;
  update(select, html("option", { value: "" }, everything), ...values.map((value) => html("option", { value }, value)));
  select.value = chosen;
}

function problem({ stream, topic, field, cause, count, time }, now) {
  const when = [count > 1 ? `${count.toLocaleString()} times` : "once", time && ago(time, now), stream && topic];
  return html("li", {},
    html("b", {}, stream || topic), " ", html("small", {}, when.filter(Boolean).join(" · ")),
    html("br", {}), field ? `${field} ${cause}` : cause);
}

export function drawList({ streams, decoders, total, page, pageSize, problems, file }, now) {
  const { search = "", only, state } = view();
  if (document.activeElement !== $("search")) $("search").value = search;
  fillFilter($("decoder"), "All decoders", Object.keys(decoders), only);
  fillFilter($("state"), "All states", Object.hasOwn(decoders, only) ? decoders[only] : Object.values(decoders).flat(), state);
  update($("streams"), ...streams.map((stream) => row(stream, decoders[stream.decoder], now)));
  const first = page * pageSize;
  update($("range"), total ? `${first + 1} to ${first + streams.length} of ${total.toLocaleString()}` : "No streams");
  enable($("previous"), page > 0);
  enable($("next"), first + pageSize < total);
  $("refused").hidden = Boolean(file);
  update($("problems"), ...problems.map((each) => problem(each, now)));
}
