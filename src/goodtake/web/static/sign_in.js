// Sends the key that was typed, or that a link holds after its `#`, which browsers never send to a server.

const form = document.querySelector("form");
const trouble = document.querySelector("#trouble");

async function signIn(key) {
  try {
    const headers = { "x-goodtake-seat": form.dataset.seat };
    const response = await fetch("/sign-in", { method: "POST", headers, body: key });
    if (response.ok) return location.pathname === "/sign-in" ? location.replace("/") : location.reload();
    trouble.textContent = await response.text();
  } catch {
    trouble.textContent = "The server does not answer. Start `goodtake web` again.";
  }
  trouble.hidden = false;
}

function followLink() {
  const address = new URL(location.href);
  const key = new URLSearchParams(address.hash.slice(1)).get("key");
  if (key) address.hash = "";
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
  if (key) signIn(key);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(form.elements.key.value);
});
addEventListener("hashchange", followLink);
followLink();
