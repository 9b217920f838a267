// Polls the server, and keeps the page in step with its address.

import { addressWith, change, view } from "./address.js";
import { ask } from "./api.js";
import { refreshDetail } from "./detail.js";
import { $, onPress, update } from "./dom.js";
import { drawList } from "./list.js";
import { roughly } from "./times.js";

const isWide = matchMedia("(min-width: 900px)");
let list = null, answeredAt = 0, latest = 0;

// By the server's clock, which the browser's may not agree with.
const now = () => list.now + performance.now() - answeredAt;

function say(text, isBad) {
  update($("status"), text);
  $("status").className = isBad ? "down" : "";
}

function draw(hasMoved) {
  const isAlone = list.file?.streams === 1;
  if (view().stream == null && list.streams.length && (isWide.matches || isAlone)) {
    change({ decoder: list.streams[0].decoder, stream: list.streams[0].stream });
    hasMoved = true;
  }
  $("main").classList.toggle("alone", isAlone);
  $("main").classList.toggle("chosen", view().stream != null);
  $("back").href = addressWith({ decoder: null, stream: null, end: null });
  drawList(list, now());
  refreshDetail(list, now(), hasMoved);
}

function showLogin(isNeeded) {
  const wasHidden = $("login").hidden;
  $("login").hidden = !isNeeded;
  $("main").hidden = isNeeded;
  update($("login-error"), isNeeded && sessionStorage.getItem("token") ? "That token is wrong." : "");
  if (isNeeded && wasHidden) $("token").focus();
}

async function refresh(hasMoved = false) {
  const mine = ++latest, { search, only, state, page } = view();
  if (list && hasMoved) draw(true);
  let answer;
  try {
    answer = await ask("api/streams", { search, decoder: only, state, page });
  } catch (error) {
    if (mine !== latest) return;
    if (error.status === 401) {
      showLogin(true);
      return say("needs a token", true);
    }
    say(list ? `${error.message}; this is from ${roughly(performance.now() - answeredAt)} ago` : error.message, true);
    $("main").classList.add("stale");
    return list && draw(false);
  }
  if (mine !== latest) return;
  [list, answeredAt] = [answer, performance.now()];
  if (list.page !== (page ?? 0)) change({ page: list.page || null });
  showLogin(false);
  $("main").classList.remove("stale");
  say(list.file ? `labelling into ${list.file.copy}` : list.trouble ?? "live", list.trouble);
  draw(false);
}

function filter(changes) {
  change({ page: null, ...changes });
  refresh();
}

$("search").oninput = () => filter({ search: $("search").value });
$("decoder").onchange = () => filter({ only: $("decoder").value });
$("state").onchange = () => filter({ state: $("state").value });
onPress($("previous"), () => filter({ page: Math.max(0, (view().page ?? 0) - 1) || null }));
onPress($("next"), () => filter({ page: (view().page ?? 0) + 1 }));
$("login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", $("token").value.trim());
  refresh();
};
addEventListener("hashchange", () => {
  refresh(true);
  if (!isWide.matches && view().stream != null) $("title").focus();
});
for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((resume) => setTimeout(resume, 1000));
}
