// The queue and the keys. What may be shown or decided is for the server to say.

import { ask, kept, trouble } from "./link.js";
import { Player } from "./player.js";

const POLL_MS = 4000;
const RENEW_MS = 120000;
const $ = (selector) => document.querySelector(selector);
const players = new Map(); // by id: promises of the episode on screen and of the next
const campaign = $("#stage").dataset.campaign;
const wanted = { campaign, skip: [], second_opinion: false };
let current = null;
let toOverrule = null;
let claimedAt = 0;
let work = null;

// One thing at a time. A key pressed meanwhile is dropped, lest it decide an episode not yet seen.
function exclusively(action) {
  if (work) return;
  document.body.ariaBusy = true;
  work = action()
    .catch((error) => trouble(error.message))
    .finally(() => {
      work = null;
      document.body.ariaBusy = false;
    });
}

function load(id) {
  if (!players.has(id)) {
    const loading = ask(`/episodes/${id}`).then((html) => {
      const player = new Player(html, saveDraft);
      $("#stage").append(player.element);
      return player;
    });
    players.set(id, loading);
    loading.catch(() => players.delete(id));
  }
  return players.get(id);
}

async function claim() {
  const { ids, waiting } = await ask("/claim", wanted);
  claimedAt = Date.now();
  $("#waiting").textContent = wanted.second_opinion && ids.length ? "second opinions" : `${waiting} waiting`;
  return ids;
}

async function advance() {
  const last = current;
  current = null; // whatever fails below, no key may decide the last episode again
  last?.seek(last.row);
  let ids, next;
  try {
    ids = await claim();
    next = ids.length ? await load(ids[0]) : null;
  } finally {
    if (last) last.element.hidden = true;
  }
  for (const [id, player] of players) {
    if (ids.includes(id)) continue;
    players.delete(id);
    player.then((gone) => gone.close(), () => {});
  }
  current = next;
  $("#empty").hidden = Boolean(next);
  $("[data-does=unskip]").hidden = !wanted.skip.length;
  if (!next) return void (wanted.second_opinion = false);
  const draft = kept.get(next.id);
  $("#note").value = draft?.note ?? "";
  next.keep(...(draft?.trim ?? [0, next.rows]));
  next.show();
  next.toggle();
  if (ids[1]) load(ids[1]);
}

function saveDraft() {
  if (!current) return;
  const draft = { note: $("#note").value, trim: current.trim };
  if (draft.note || draft.trim) kept.set(current.id, draft);
  else kept.forget(current.id);
  const span = trimSeconds()?.map((time) => time.toFixed(1));
  $("#accept").textContent = span ? `Accept ${span.join("–")} s` : "Accept";
}

const trimSeconds = () => current.trim?.map((row) => row / current.fps) ?? null;

async function send(decision) {
  kept.set("unsent", decision);
  trouble("");
  try {
    const outcome = await ask("/decide", decision);
    kept.forget(decision.id);
    toOverrule = outcome.can_overrule ? decision : null;
    $("#outcome").innerHTML = outcome.html;
  } finally {
    kept.forget("unsent"); // saved, or refused with a reason: `ask` ends in no other way
  }
}

function decide(accepted, reason = null) {
  if (!current) return;
  const decision = { id: current.id, accepted, reason, note: $("#note").value, trim_s: accepted ? trimSeconds() : null };
  exclusively(() => send(decision).then(advance));
}

const actions = {
  accept: () => decide(true),
  reject: (button) => decide(false, button.dataset.reason),
  note: () => $("#note").focus(),
  skip: () => current && exclusively(() => (wanted.skip.push(current.id), advance())),
  unskip: () => exclusively(() => ((wanted.skip = []), advance())),
  secondOpinions: () =>
    exclusively(async () => {
      wanted.second_opinion = true;
      await advance();
      trouble(current ? "" : "No other lead has decided an episode that you have not.");
    }),
  undo: () =>
    exclusively(async () => {
      trouble("");
      $("#outcome").innerHTML = (await ask("/undo", {}, { once: true })).html;
      toOverrule = null;
      await advance();
    }),
  overrule: () => {
    const note = toOverrule && prompt("Why is the earlier verdict wrong?");
    if (note) exclusively(() => send({ ...toOverrule, note, overrule: true }));
  },
  toggle: () => current?.toggle(),
  back: (_, event) => current?.seek(current.row - (event.shiftKey ? current.fps : 1)),
  forward: (_, event) => current?.seek(current.row + (event.shiftKey ? current.fps : 1)),
  start: () => current?.seek(0),
  end: () => current?.seek(current.rows),
  slower: () => current?.changeSpeed(-1),
  faster: () => current?.changeSpeed(1),
  nextFinding: () => current?.nextFinding(),
  trimStart: () => current?.keep(current.row, current.trim?.[1] ?? current.rows),
  trimEnd: () => current?.keep(current.trim?.[0] ?? 0, current.row + 1),
  trimIdle: () => current?.trimIdle(),
  untrim: () => current?.keep(0, current.rows),
};

const KEYS = {
  a: "accept", n: "note", s: "skip", u: "undo", v: "overrule", " ": "toggle", f: "nextFinding",
  arrowleft: "back", arrowright: "forward", home: "start", end: "end", "-": "slower", "+": "faster", "=": "faster",
  i: "trimStart", o: "trimEnd", t: "trimIdle", x: "untrim",
};

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target === $("#note")) {
    if (event.key !== "Escape" && (event.key !== "Enter" || event.shiftKey)) return;
    event.preventDefault();
    return event.target.blur();
  }
  const reason = /^[1-9]$/.test(event.key) && document.querySelectorAll("[data-reason]")[event.key - 1];
  const name = reason ? "reject" : KEYS[event.key.toLowerCase()];
  if (!name) return;
  event.preventDefault();
  if (!event.repeat || name === "back" || name === "forward") actions[name](reason, event);
});

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-does]");
  if (!button) return;
  if (event.detail) button.blur(); // or a later Enter would press it again
  if (event.detail < 2 || button.closest(".transport")) actions[button.dataset.does]?.(button, event);
});

$("#note").addEventListener("input", saveDraft);

setInterval(() => {
  if (!current) exclusively(advance);
  else if (!work && Date.now() - claimedAt > RENEW_MS) {
    claimedAt = Date.now();
    claim().catch((error) => trouble(error.message));
  }
}, POLL_MS);

history.replaceState(null, "", `/review?${new URLSearchParams({ campaign })}`); // without a link's token
exclusively(async () => {
  const unsent = kept.get("unsent");
  if (unsent) await send(unsent).catch((error) => trouble(`Your last decision was refused: ${error.message}`));
  await advance();
});
