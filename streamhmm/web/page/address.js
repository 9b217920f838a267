// The view, which the address holds: the stream and its window, and the list's filters.
// With no `end` the window follows the latest time, and with no `span` the server chooses one.

const NUMBERS = ["end", "span", "page"];

export function view() {
  const found = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  for (const name of NUMBERS) {
    const number = Number(found[name] || NaN);
    found[name] = Math.abs(number) < 1e14 ? number : undefined;
  }
  return found;
}

export function addressWith(changes) {
  const isSet = ([name, value]) => value != null && (value !== "" || name === "stream");
  return `#${new URLSearchParams(Object.entries({ ...view(), ...changes }).filter(isSet))}`;
}

// Without a new entry in the browser's history.
export const change = (changes) => history.replaceState(null, "", addressWith(changes));
