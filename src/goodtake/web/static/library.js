// The list of episodes: its search form, and changing the labels of a selection.

import { sendOnce } from "./forms.js";
import { ask, trouble } from "./link.js";

const $ = (selector) => document.querySelector(selector);
const ticks = [...document.querySelectorAll(".tick input")];
const form = $("#selection");
let matching = null; // how many match the search, while all of those are selected

// An episode's page offers the way back to these results, and through them.
const addresses = [...document.querySelectorAll(".episodes a")].map((link) => link.pathname);
sessionStorage.setItem("results", JSON.stringify({ address: location.pathname + location.search, addresses }));

$("#search").addEventListener("submit", (event) => {
  event.preventDefault();
  const given = [...new FormData(event.target)].filter(([, value]) => value);
  location.assign(`/library?${new URLSearchParams(given)}`);
});

function showSelection() {
  const count = matching ?? ticks.filter((tick) => tick.checked).length;
  form.hidden = !count;
  $("#selected").textContent = `${count.toLocaleString("en")} selected`;
}

function tickAll(checked, count = null) {
  for (const tick of ticks) tick.checked = checked;
  matching = count;
  showSelection();
  if (checked) form.elements.instruction.focus();
}

for (const tick of ticks) tick.addEventListener("change", () => ((matching = null), showSelection()));
$("#select-page")?.addEventListener("click", () => tickAll(true));
$("#select-all")?.addEventListener("click", () =>
  ask("/library/count", { search: location.search.slice(1) }, { once: true }).then(
    ({ count }) => tickAll(true, count),
    (error) => trouble(error.message),
  ),
);
form.addEventListener("reset", () => tickAll(false));

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const change = Object.fromEntries([...new FormData(form)].filter(([, value]) => value.trim()));
  if (!Object.keys(change).length) return trouble("Fill in what should change, and then apply it.");
  if (change.paraphrases) change.paraphrases = change.paraphrases.split("\n").filter((line) => line.trim());
  const keys = ticks.filter((tick) => tick.checked).map((tick) => tick.value);
  const chosen = matching === null ? { keys } : { search: location.search.slice(1), count: matching };
  sendOnce(form, "/library/labels", { ...change, ...chosen });
});

showSelection();
