// Sends each <form data-post="/address"> as JSON, and shows the answer.
//
// The answer may hold `html` for the element that the form's `data-into` selects. Otherwise the page is
// loaded again, or the one at `location`, and shows `message`, with a way to undo the `edit` if one is named.
// `data-confirm` asks first. Such a form has method="dialog", so that it does nothing until this has loaded.

import { ask, trouble } from "./link.js";

function showDone({ message, edit }) {
  const notice = Object.assign(document.querySelector("#done"), { textContent: message ?? "", hidden: !message });
  if (!edit) return;
  const button = Object.assign(document.createElement("button"), { textContent: "Undo" });
  button.addEventListener("click", () => sendOnce(button, "/library/undo", { edit }));
  notice.append(" ", button);
}

export function reloadWith({ message, edit, location: address }) {
  sessionStorage.setItem("answer", JSON.stringify({ message, edit }));
  if (address) location.assign(address);
  else location.reload();
}

// Posts `fields` unless `element` is already sending. A refusal is shown, and the page stays as it is.
export async function sendOnce(element, address, fields, onAnswer = reloadWith) {
  if (element.hasAttribute("aria-busy")) return;
  element.setAttribute("aria-busy", "true");
  trouble("");
  try {
    onAnswer(await ask(address, fields, { once: true }));
  } catch (error) {
    showDone({});
    trouble(error.message);
  } finally {
    element.removeAttribute("aria-busy");
  }
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.dataset.post) return;
  event.preventDefault();
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  sendOnce(form, form.dataset.post, Object.fromEntries(new FormData(form, event.submitter)), (answer) => {
    if (answer.html === undefined) reloadWith(answer);
    else document.querySelector(form.dataset.into).innerHTML = answer.html; // rendered and escaped by the server
  });
});

showDone(JSON.parse(sessionStorage.getItem("answer") ?? "{}"));
sessionStorage.removeItem("answer");
