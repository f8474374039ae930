// Sends each <form data-post="/address"> as JSON, and shows the answer.
//
// The answer may hold `html` for the element that the form's `data-into` selects. Otherwise the page is
// loaded again, or the one at `location`, and shows `message`. `data-confirm` asks first.

import { ask, trouble } from "./link.js";

export function done(message) {
  Object.assign(document.querySelector("#done"), { textContent: message ?? "", hidden: !message });
}

export function reloadWith({ message, location: address }) {
  sessionStorage.setItem("done", message ?? "");
  if (address) location.assign(address);
  else location.reload();
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.post) return;
  event.preventDefault();
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  const fields = Object.fromEntries(new FormData(form, event.submitter));
  form.ariaBusy = true;
  trouble("");
  try {
    const answer = await ask(form.dataset.post, fields, { once: true });
    if (answer.html === undefined) reloadWith(answer);
    else document.querySelector(form.dataset.into).innerHTML = answer.html; // rendered and escaped by the server
  } catch (error) {
    done("");
    trouble(error.message);
  } finally {
    form.ariaBusy = null;
  }
});

done(sessionStorage.getItem("done"));
sessionStorage.removeItem("done");
