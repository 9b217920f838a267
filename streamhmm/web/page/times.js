// Times are milliseconds. An axis is "dates", "seconds" elapsed, or "rows", which count as seconds.

export const MINUTE = 60e3, HOUR = 60 * MINUTE, DAY = 24 * HOUR;
const CLOCK_STEPS = [1, 10, 100, 1e3, 5e3, 15e3, 30e3, MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE,
  HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY, 14 * DAY, 30 * DAY, 90 * DAY, 365 * DAY];
const format = (options) => new Intl.DateTimeFormat(undefined, options).format;
const day = format({ day: "numeric", month: "short" });
const dayAndYear = format({ day: "numeric", month: "short", year: "numeric" });
const minutes = format({ hour: "numeric", minute: "2-digit" });
const seconds = format({ hour: "numeric", minute: "2-digit", second: "2-digit" });
const fractions = format({ minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3 });

export function length(span, axis = "dates") {
  if (axis === "rows") return `${Math.round(span / 1e3).toLocaleString()} rows`;
  if (span < 1e3) return `${Math.round(span)} ms`;
  const units = [[DAY, "d"], [HOUR, "h"], [MINUTE, "min"], [1e3, "s"]];
  const first = units.findIndex(([size]) => span >= size);
  const [[large, name], [small, smallName] = []] = units.slice(first);
  const rest = small ? Math.floor((span % large) / small) : 0;
  return `${Math.floor(span / large)} ${name}${rest ? ` ${rest} ${smallName}` : ""}`;
}

export const roughly = (span) => (span < 1e3 ? "0 s" : length(span).split(" ").slice(0, 2).join(" "));

export function moment(time, axis = "dates") {
  if (axis === "rows") return `row ${(Math.round(time / 1e3) + 1).toLocaleString()}`;
  if (axis === "seconds") return `${Math.round(time) / 1e3} s`;
  return `${dayAndYear(time)}, ${seconds(time)}`;
}

// Without its date, if that is today's.
export const briefly = (time, now) =>
  (dayAndYear(time) === dayAndYear(now) ? minutes(time) : `${dayAndYear(time)}, ${minutes(time)}`);

// About that many round numbers between two others.
export function roundNumbers(low, high, count) {
  const rough = (high - low) / count, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough), found = [];
  for (let n = Math.ceil(low / step); n * step <= high && found.length <= 2 * count; n++) {
    found.push(Number((n * step).toPrecision(14)));
  }
  return found;
}

// At most that many, as [time, label, a date to stand under it].
export function ticks(start, end, count, axis) {
  if (axis === "seconds") return roundNumbers(start / 1e3, end / 1e3, count).map((n) => [n * 1e3, `${n} s`]);
  if (axis === "rows") {
    const rows = roundNumbers(start / 1e3 + 1, end / 1e3 + 1, count).filter(Number.isInteger);
    return rows.map((n) => [(n - 1) * 1e3, n.toLocaleString()]);
  }
  const rough = (end - start) / count;
  const step = CLOCK_STEPS.find((size) => size >= rough) ?? Math.ceil(rough / DAY) * DAY;
  const label = step >= DAY ? day : step >= MINUTE ? minutes : step >= 1e3 ? seconds : fractions;
  const under = step >= DAY ? (time) => `${new Date(time).getFullYear()}` : dayAndYear;
  const ahead = (time) => -new Date(time).getTimezoneOffset() * MINUTE, found = [];
  let said;
  for (let local = Math.ceil((start + ahead(start)) / step) * step; ; local += step) {
    const time = local - ahead(local - ahead(start));
    if (!(time <= end)) return found;
    found.push([time, label(time), under(time) === said ? "" : (said = under(time))]);
  }
}
