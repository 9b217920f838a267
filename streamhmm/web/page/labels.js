// One stream's labels: stretches of [from, up to, state], in order, that do not overlap.
// A file's are saved to the server at each change. A live stream's stay in this browser.

import { ask, request } from "./api.js";

const TAB = Math.random().toString(36).slice(2);
const LARGEST_KEPT_ALIVE = 30e3; // characters of a request that may outlive its tab
let edits = 0, unsaved = 0;

addEventListener("beforeunload", (event) => unsaved && event.preventDefault());

// With no state, the stretch is erased.
function painted(stretches, from, to, state) {
  const rest = stretches.flatMap(([start, end, old]) => [[start, Math.min(end, from), old], [Math.max(start, to), end, old]]);
  const all = [...rest, ...(state ? [[from, to, state]] : [])].filter(([start, end]) => start < end);
  const joined = [];
  for (const stretch of all.sort((a, b) => a[0] - b[0])) {
    const last = joined.at(-1);
    if (last?.[1] === stretch[0] && last[2] === stretch[2]) last[1] = stretch[1];
    else joined.push(stretch);
  }
  return joined;
}

export class Labels {
  #past = [];
  #stored = {};

  // `report` is told a text, and whether it is bad news.
  constructor(name, isFile, report) {
    Object.assign(this, { name, isFile, report, stretches: [], decoded: false, everNamed: new Set() });
  }

  get #key() {
    return JSON.stringify(["labels", this.name.decoder, this.name.stream]);
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  async load() {
    this.#stored = this.isFile ? await ask("api/labels", this.name) : JSON.parse(localStorage.getItem(this.#key)) ?? {};
    this.stretches = this.#stored.labels ?? [];
    this.decoded = this.#stored.decoded ?? false;
    this.everNamed = new Set(this.stretches.map(([, , state]) => state));
    return this;
  }

  // Another tab may have changed a live stream's.
  async followOtherTabs({ key }) {
    if (this.isFile || key !== this.#key) return;
    this.#past = [];
    await this.load();
  }

  paint(from, to, state) {
    if (state) this.everNamed.add(state);
    this.#past.push(this.stretches);
    this.stretches = painted(this.stretches, from, to, state);
    this.save();
  }

  undo() {
    this.stretches = this.#past.pop() ?? this.stretches;
    this.save();
  }

  async save() {
    const state = { labels: this.stretches, decoded: this.decoded }, edit = ++edits;
    unsaved = edit;
    try {
      if (this.isFile) await this.#send(state, edit);
      else localStorage.setItem(this.#key, JSON.stringify(state));
      if (unsaved !== edit) return;
      unsaved = 0;
      this.report(this.isFile ? "Saved" : "Kept in this browser");
    } catch (error) {
      this.report(`Not saved: ${error.message}`, true);
    }
  }

  #send(state, edit) {
    const { secret, revision } = this.#stored;
    const body = JSON.stringify({ ...state, stream: this.name.stream, tab: TAB, revision, edit });
    this.report("Saving");
    return request("api/labels", {}, { method: "POST", body, headers: { "X-Secret": secret }, keepalive: body.length < LARGEST_KEPT_ALIVE });
  }

  // The steps in a window, and in every stretch that has a label.
  async download({ start, end }) {
    const from = Math.min(start, this.stretches[0]?.[0] ?? start), to = Math.max(end, this.stretches.at(-1)?.[1] ?? end);
    const query = { ...this.name, end: to, span: to - from, labels: JSON.stringify(this.stretches), decoded: this.decoded || null };
    try {
      const link = document.createElement("a");
      link.href = URL.createObjectURL(await (await request("api/labelled.csv", query)).blob());
      link.download = `${this.name.stream}-labelled.csv`;
      link.click();
      setTimeout(URL.revokeObjectURL, 60e3, link.href);
    } catch (error) {
      this.report(`No download: ${error.message}`, true);
    }
  }
}
