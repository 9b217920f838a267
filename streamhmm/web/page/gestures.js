// The mouse, fingers and keys on the chart.

import { scaleOf } from "./chart.js";
import { $ } from "./dom.js";

const SMALLEST_DRAG = 4; // pixels

// `view` has window(), isLabelling(), pointer(), move(start, end), point(pointer) and select(a, b).
export function watchGestures(view) {
  const chart = $("timeline"), fingers = new Map(); // by id: where each is, and the time that it took hold of
  const xOf = (event) => event.clientX - chart.getBoundingClientRect().left;
  const timeOf = (event) => scaleOf(view.window()).time(xOf(event));
  let anchor = null; // where a selection began

  function zoom(factor, about) {
    const { start, end } = view.window();
    view.move(about - (about - start) * factor, about + (end - about) * factor);
  }

  // Moves the window so that each finger is over the time that it took hold of.
  function follow([first, second]) {
    const scale = scaleOf(view.window());
    const perPixel = second ? (second.time - first.time) / (second.x - first.x) : scale.perPixel;
    if (!(perPixel > 0 && perPixel < Infinity)) return;
    view.move(first.time - (first.x - scale.left) * perPixel, first.time + (scale.right - first.x) * perPixel);
  }

  function point(event) {
    view.point({ time: timeOf(event), y: event.clientY - chart.getBoundingClientRect().top });
  }

  chart.onpointerdown = (event) => {
    if (event.button) return;
    chart.setPointerCapture(event.pointerId);
    fingers.set(event.pointerId, { x: xOf(event), from: xOf(event), time: timeOf(event) });
    anchor = fingers.size === 1 && (view.isLabelling() || event.shiftKey) ? timeOf(event) : null;
    point(event);
  };
  chart.onpointermove = (event) => {
    const finger = fingers.get(event.pointerId);
    if (finger) {
      finger.x = xOf(event);
      finger.isDragging ||= Math.abs(finger.x - finger.from) >= SMALLEST_DRAG;
      if (finger.isDragging && anchor !== null) view.select(anchor, timeOf(event));
      else if (finger.isDragging) follow([...fingers.values()]);
    }
    point(event);
  };
  chart.onpointerup = chart.onpointercancel = (event) => {
    fingers.delete(event.pointerId);
    anchor = null;
  };
  chart.onpointerleave = (event) => event.pointerType === "mouse" && view.point(null);
  chart.onblur = () => view.point(null);
  chart.addEventListener("wheel", (event) => {
    event.preventDefault();
    const { start, end } = view.window(), pixels = event.deltaMode ? 30 : 1;
    const shift = event.deltaX * pixels * scaleOf(view.window()).perPixel;
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) view.move(start + shift, end + shift);
    else zoom(Math.exp(event.deltaY * pixels * 0.002), timeOf(event));
  }, { passive: false });

  chart.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { start, end } = view.window(), was = view.pointer()?.time;
    const at = was >= start && was <= end ? was : (start + end) / 2;
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key], factor = { "+": 0.5, "=": 0.5, "-": 2 }[event.key];
    if (!direction && !factor) return;
    event.preventDefault();
    if (factor) return zoom(factor, at);
    const step = (direction * (end - start)) / 50, time = at + step;
    anchor = event.shiftKey ? anchor ?? at : null;
    if (time < start || time > end) view.move(start + step, end + step);
    if (anchor !== null) view.select(anchor, time);
    view.point({ time });
  };
  return zoom;
}
