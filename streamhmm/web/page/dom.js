// Building and updating nodes. Whatever comes from the server goes into text nodes, never markup.

// Okabe and Ito's colours, which colour-blind readers can tell apart.
const COLOURS = ["#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#f0e442", "#d55e00", "#3f8fd0", "#999999"];

export const $ = (id) => document.getElementById(id);
export const colour = (position) => COLOURS[position % COLOURS.length];

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// For a state's position, or the name of a pattern.
export function swatch(kind) {
  const node = html("span", { class: Number.isInteger(kind) ? "swatch" : `swatch ${kind}` });
  if (Number.isInteger(kind) && kind >= 0) node.style.background = colour(kind);
  return node;
}

// Changes only what differs, so that a refresh takes neither the focus, a selection nor a click.
export function update(parent, ...children) {
  const wanted = [...html("div", {}, ...children).childNodes];
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
  wanted.forEach((node, n) => {
    const old = parent.childNodes[n];
    if (!old) return parent.append(node);
    if (old.isEqualNode(node)) return;
    // The page's policy lets no style attribute be copied.
    if (old.nodeName !== node.nodeName || !node.attributes || node.matches(".swatch") || old.matches(".swatch")) {
      return old.replaceWith(node);
    }
    for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of node.attributes) old.setAttribute(name, value);
    update(old, ...node.childNodes);
  });
}

// A disabled button would drop the focus.
export const enable = (button, isEnabled) => button.setAttribute("aria-disabled", !isEnabled);
export function onPress(button, act) {
  button.onclick = () => button.getAttribute("aria-disabled") !== "true" && act();
}
