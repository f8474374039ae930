// Talking to the server, and keeping in the browser whatever it has not yet confirmed.

const seat = document.querySelector("#top").dataset.seat;
const RETRY_MS = 1000;

// Each lead's things are kept apart, so that on a shared tablet nobody sends another's decision.
export const kept = {
  get: (name) => JSON.parse(localStorage.getItem(`${seat} ${name}`)),
  set: (name, value) => localStorage.setItem(`${seat} ${name}`, JSON.stringify(value)),
  forget: (name) => localStorage.removeItem(`${seat} ${name}`),
  namesFrom: (start) =>
    Object.keys(localStorage)
      .filter((key) => key.startsWith(`${seat} ${start}`))
      .map((key) => key.slice(seat.length + 1)),
};

export function trouble(message) {
  Object.assign(document.querySelector("#trouble"), { textContent: message, hidden: !message });
}

// Why a request could not be served for now, or null if the server has refused it for good.
function passingCause(response, text) {
  if (!response) return "The server does not answer. Start it again.";
  if (response.status === 401) return "You are signed out. Open the new link that the server printed, or load this page again to sign in.";
  if (response.status === 503 || response.headers.has("x-goodtake-other-seat")) return text;
  return response.status >= 500 ? "The server failed. Look at its terminal." : null;
}

// With a body it is a POST, and the answer is JSON. Unless `once`, it is tried until the server answers,
// and `meanwhile` is shown after the cause.
export async function ask(path, body, { once = false, meanwhile = "" } = {}) {
  const headers = { "x-goodtake-seat": seat, "content-type": "application/json" };
  for (let failed = false; ; failed = true) {
    let response, text;
    try {
      response = await fetch(path, body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers });
      text = await response.text();
    } catch {
      response = null;
    }
    if (response?.ok) {
      if (failed) trouble("");
      return body ? JSON.parse(text) : text;
    }
    const cause = passingCause(response, text);
    if (!cause || once) throw new Error(cause ?? text);
    trouble(`${cause} ${meanwhile}`.trim());
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

// Back must not bring a page out of the browser's memory, since its lead may have signed out.
addEventListener("pageshow", (event) => event.persisted && location.reload());
