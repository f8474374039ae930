// Talking to the server, and keeping in the browser whatever it has not yet confirmed.

const seat = document.querySelector("#top").dataset.seat;
const RETRY_MS = 1000;

export const kept = {
  get: (name) => JSON.parse(localStorage.getItem(`${seat} ${name}`)),
  set: (name, value) => localStorage.setItem(`${seat} ${name}`, JSON.stringify(value)),
  forget: (name) => localStorage.removeItem(`${seat} ${name}`),
};

export function trouble(message) {
  Object.assign(document.querySelector("#trouble"), { textContent: message, hidden: !message });
}

// With a body it is a POST, and the answer is JSON. Unless `once`, it is tried until the server answers.
export async function ask(path, body, { once = false } = {}) {
  const headers = { "x-goodtake-seat": seat, "content-type": "application/json" };
  for (let failed = false; ; failed = true) {
    let response, text;
    try {
      response = await fetch(path, body && { method: "POST", headers, body: JSON.stringify(body) });
      text = await response.text();
    } catch {
      response = null;
    }
    if (response?.ok) {
      if (failed) trouble("");
      return body ? JSON.parse(text) : text;
    }
    if (response && response.status !== 401 && response.status < 500) throw new Error(text);
    const cause = !response
      ? "The server does not answer. Start it again."
      : response.status === 401
        ? "You are signed out. Open the new link that the server printed, or load the page again to sign in."
        : "The server failed. Look at its terminal.";
    if (once) throw new Error(cause);
    trouble(kept.get("unsent") ? `${cause} Your last decision is kept here and will be sent then.` : cause);
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}
