// An episode's own page: the player, the labels, and the decision or the marks.

import { reloadWith, sendOnce } from "./forms.js";
import { trouble } from "./link.js";
import { Player, PLAYER_ACTIONS, PLAYER_KEYS } from "./player.js";
import { SpanEditor } from "./spans.js";

const $ = (selector) => document.querySelector(selector);
const [article, form, decision] = [$("#episode"), $("#labels"), $("#decision")];
const player = new Player(article, showChanges);
const editors = [];
let chosenEditor = null;
let saved = null; // the labels as the page was loaded; null while nothing can be lost

function labels() {
  if (!form) return {};
  const { instruction, paraphrases, outcome } = form.elements;
  return {
    instruction: instruction.value,
    outcome: outcome.value,
    ...(paraphrases && { paraphrases: paraphrases.value.split("\n").filter((line) => line.trim()) }),
    ...Object.fromEntries(editors.map((editor) => [editor.kind, editor.value()])),
    ...($("#trim") && { kept_rows: player.trim ?? [0, player.rows] }),
  };
}

function changes() {
  const differs = ([name, value]) => saved && JSON.stringify(value) !== JSON.stringify(saved[name]);
  return Object.fromEntries(Object.entries(labels()).filter(differs));
}

const hasChanges = () => Object.keys(changes()).length > 0;
const storedTrim = JSON.parse(article.dataset.trim) ?? [0, player.rows];
const hasNewTrim = () => String(player.trim ?? [0, player.rows]) !== String(storedTrim);
const trimSeconds = () => player.trim?.map((row) => row / player.fps) ?? null;

function showChanges() {
  const kept = trimSeconds()?.map((time) => time.toFixed(1)).join(" to ");
  if (decision) {
    $("#accept").textContent = kept ? `Accept, keeping ${kept} s` : "Accept";
    $("#trim-unsaved").hidden = !hasNewTrim();
  }
  if (!form) return;
  if ($("#trim")) $("#trim").textContent = kept ? `Keep ${kept} s` : "None. Set one under the video.";
  $("#discard").hidden = !hasChanges();
  $("#unsaved").textContent = hasChanges() ? "Not saved yet" : "";
}

function save(marks = {}) {
  document.activeElement.blur(); // a time that is being typed then counts
  if (form && !form.reportValidity()) return;
  if (decision && hasNewTrim()) sessionStorage.setItem(`trim ${player.id}`, JSON.stringify(player.trim ?? [0, player.rows]));
  const fields = { ...changes(), ...marks, seen: Number(form?.dataset.version ?? 0) };
  sendOnce(article, `/library/${player.id}/labels`, fields, (answer) => ((saved = null), reloadWith(answer)));
}

function decide(accepted) {
  const { note, reason } = decision.elements;
  if (hasChanges()) return trouble("Save or discard your changes to the labels first.");
  if (!accepted && !reason.value) return trouble("Choose a reason to reject it.");
  const fields = {
    id: player.id,
    accepted,
    reason: accepted ? null : reason.value,
    note: note.value,
    trim_s: accepted ? trimSeconds() : null,
    overrule: JSON.parse(decision.dataset[accepted ? "acceptOverrules" : "rejectOverrules"]),
    seen: Number(decision.dataset.seen),
  };
  sendOnce(article, "/decide", fields, (answer) =>
    answer.saved ? reloadWith(answer) : trouble(`${answer.message} Load the page again to see how it stands.`),
  );
}

function linkToResults() {
  const { address, addresses = [] } = JSON.parse(sessionStorage.getItem("results") ?? "{}");
  const at = addresses.indexOf(location.pathname);
  if (at < 0) return;
  Object.assign($("#results"), { href: address, textContent: "Back to the list" });
  for (const [link, href] of [[$("#previous"), addresses[at - 1]], [$("#next"), addresses[at + 1]]]) {
    if (href) Object.assign(link, { href, hidden: false });
  }
}

const add = (kind) => editors.find((editor) => editor.kind === kind)?.addAtPlayhead();
const KEYS = {
  l: () => form?.elements.instruction.focus(),
  s: () => add("subtasks"),
  m: () => add("mistakes"),
  "[": () => chosenEditor?.moveEndToPlayhead("start"),
  "]": () => chosenEditor?.moveEndToPlayhead("stop"),
  d: () => $("#leave-out")?.click(),
  p: () => $("#previous").click(),
  n: () => $("#next").click(),
};

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (event.isComposing) return;
  if (key === "Enter" && (event.ctrlKey || event.metaKey || target.name === "instruction")) {
    event.preventDefault();
    return save();
  }
  // Many keyboards type the brackets with AltGr or Option.
  if ((event.ctrlKey || event.metaKey || event.altKey) && !(event.altKey && "[]".includes(key))) return;
  if (target.matches("input, textarea, select")) return void (key === "Escape" && target.blur());
  if (key === " " && target.matches("button, summary")) return;
  const name = PLAYER_KEYS[key.toLowerCase()];
  const isOffered = name && (!/trim/i.test(name) || $("[data-does=trimStart]"));
  const action = isOffered ? () => PLAYER_ACTIONS[name](player, event) : KEYS[key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || name === "back" || name === "forward") action();
});

article.addEventListener("click", (event) => {
  const button = event.target.closest("[data-does]");
  if (!button) return;
  if (event.detail) button.blur(); // or Space would press it again
  PLAYER_ACTIONS[button.dataset.does](player, event);
});

form?.addEventListener("input", showChanges);
form?.addEventListener("submit", (event) => (event.preventDefault(), save()));
decision?.addEventListener("submit", (event) => (event.preventDefault(), decide(event.submitter.name === "accept")));
$("#discard")?.addEventListener("click", () => ((saved = null), location.reload()));
$("#leave-out")?.addEventListener("click", () => save({ left_out: JSON.parse($("#leave-out").value) }));
for (const button of document.querySelectorAll(".confirm")) {
  button.addEventListener("click", () => save({ [button.value]: labels()[button.value] }));
}
$("#wording")?.addEventListener("click", () => ((form.elements.instruction.value = $("#wording").value), showChanges()));
addEventListener("beforeunload", (event) => hasChanges() && event.preventDefault());

for (const fieldset of document.querySelectorAll(".spans")) {
  const choose = (chosen) => {
    chosenEditor = chosen;
    for (const editor of editors) if (editor !== chosen) editor.choose(null);
  };
  const lane = $(`.span-lane[data-kind=${fieldset.dataset.kind}]`);
  editors.push(new SpanEditor(fieldset, lane, player, choose, showChanges));
}
player.keep(...(JSON.parse(sessionStorage.getItem(`trim ${player.id}`)) ?? storedTrim)); // it outlasts saving the labels
sessionStorage.removeItem(`trim ${player.id}`);
saved = labels();
linkToResults();
article.dataset.ready = "true";
