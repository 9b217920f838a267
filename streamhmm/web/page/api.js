// Requests to the server. A failure's message says what really went wrong.

export class Failure extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

// A header holds bytes, so a token goes as its UTF-8.
function authorization() {
  const token = sessionStorage.getItem("token")?.replace(/\p{Cc}/gu, "");
  return token ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` } : {};
}

export async function request(path, query = {}, options = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  let response;
  try {
    response = await fetch(`${path}?${new URLSearchParams(given)}`, {
      signal: AbortSignal.timeout(60e3),
      ...options,
      headers: { ...authorization(), ...options.headers },
    });
  } catch (error) {
    throw new Failure(error.name === "TimeoutError" ? "the server does not answer" : "the server cannot be reached");
  }
  if (response.ok) return response;
  const isPlain = response.headers.get("Content-Type")?.startsWith("text/plain");
  throw new Failure(isPlain ? (await response.text()).trim() : `the server answered ${response.status}`, response.status);
}

export const ask = async (path, query) => (await request(path, query)).json();
