// The queue and the keys. What may be shown or decided is for the server to say.

import { ask, kept, trouble } from "./link.js";
import { PLAYER_ACTIONS, PLAYER_KEYS, Player } from "./player.js";

const POLL_MS = 4000;
const RENEW_MS = 120000;
const LOOK_MS = 600; // longer than a double tap, and shorter than anyone takes to judge an episode
const PICTURE_WAIT_MS = 3000; // an episode whose video never loads must still be rejected
const $ = (selector) => document.querySelector(selector);
const campaign = $("#stage").dataset.campaign;
const wanted = { campaign, skip: [], second_opinion: false };
const players = new Map(); // by id: promises of the episode on screen and of the next
const decidedDrafts = new Map(); // by id, for an undo: the log keeps no trim for a reject
const stranded = kept.namesFrom("unsent"); // the decisions that an earlier page could not send
let current = null;
let question = null; // a decision that waits for the lead's word, with the server's answer to it
let last = null; // the latest decision that was saved, likewise
let claimedAt = 0;
let work = null;
let lookTimer;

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

// No decision counts until the episode's picture has been on screen for a moment.
function waitForALook(player) {
  const hold = (ms, then) => {
    clearTimeout(lookTimer);
    lookTimer = setTimeout(then, ms);
  };
  const look = () => current === player && !hasLooked() && hold(LOOK_MS, () => ($("aside").ariaDisabled = false));
  clearTimeout(lookTimer);
  $("aside").ariaDisabled = true;
  if (!player) return void ($("aside").ariaDisabled = false);
  const [video] = player.videos;
  if (!video || video.readyState >= video.HAVE_CURRENT_DATA) return look();
  video.addEventListener("loadeddata", look, { once: true });
  hold(PICTURE_WAIT_MS, look);
}

const hasLooked = () => $("aside").ariaDisabled === "false";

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

// The player on screen stays until another takes its place.
function unload(id) {
  players.get(id)?.then((player) => player.element.hidden && player.close(), () => {});
  players.delete(id);
}

async function claim() {
  const { ids, waiting } = await ask("/claim", wanted);
  claimedAt = Date.now();
  $("#waiting").textContent = wanted.second_opinion && ids.length ? "second opinions" : `${waiting} waiting`;
  return ids;
}

// Show the episode `first`, or else the queue's next, and put the question `asked` about it.
async function advance(first = null, asked = null) {
  const before = current;
  current = question = null; // whatever fails below, no key may decide the last episode again
  before?.seek(before.row);
  let ids, next;
  try {
    ids = [...new Set([first, ...(await claim())])].filter(Boolean);
    next = ids.length ? await load(ids[0]) : null;
  } finally {
    if (before && before.id !== next?.id) unload(before.id);
    if (before && before !== next) before.close();
    showQuestion(next ? asked : null);
  }
  for (const id of players.keys()) if (!ids.includes(id)) unload(id);
  current = next;
  waitForALook(next);
  $("#empty").hidden = Boolean(next);
  $("#decision").classList.toggle("idle", !next);
  $("[data-does=unskip]").hidden = !wanted.skip.length;
  if (!next) {
    [$("#note").value, $("#accept").textContent, wanted.second_opinion] = ["", "Accept", false];
    return;
  }
  restoreDraft(asked?.decision);
  next.show();
  next.toggle();
  if (ids[1]) load(ids[1]);
}

function showQuestion(asked) {
  question = asked;
  $("#question").hidden = !asked;
  $("#decision").hidden = $("#outcome").hidden = Boolean(asked);
  if (!asked) return;
  const verb = asked.decision.accepted ? "accept" : "reject";
  $("#question h2").textContent = asked.can_overrule ? "Overrule?" : "It changed meanwhile";
  $("#asked").textContent = asked.message;
  $("#insist").textContent = asked.can_overrule ? `Overrule, and ${verb} it` : `Go ahead and ${verb} it`;
  Object.assign($("#why"), { hidden: !asked.can_overrule, value: "" });
}

// The note and trim of the decision in question, of an unfinished one, or of the one that was undone.
function restoreDraft(decision) {
  const draft = decision ? null : kept.get(current.id);
  const { note, trim_s } = decision ?? JSON.parse(current.element.dataset.undone ?? "{}");
  const trim = draft ? draft.trim : trim_s?.map((time) => Math.round(time * current.fps));
  $("#note").value = draft?.note ?? note ?? "";
  current.keep(...(trim ?? [0, current.rows]));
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

// The browser keeps a decision until it is saved or refused, or the lead has answered a question about it.
async function send(decision) {
  const name = `unsent ${decision.id}`;
  kept.set(name, decision);
  trouble("");
  let answer;
  try {
    answer = await ask("/decide", decision, { meanwhile: "Your last decision is kept here, and will be sent when you are back." });
  } finally {
    if (!answer?.stale) kept.forget(name);
  }
  unload(decision.id);
  if (answer.stale) return advance(decision.id, { ...answer, decision });
  decidedDrafts.set(decision.id, kept.get(decision.id));
  kept.forget(decision.id);
  $("#outcome").innerHTML = answer.html;
  last = answer.saved ? { ...answer, decision } : null;
  return answer.can_overrule ? advance(decision.id, last) : goOn();
}

async function goOn() {
  while (stranded.length) {
    const name = stranded.shift();
    const decision = kept.get(name);
    if (!decision) continue; // another tab has sent it
    kept.forget(name);
    try {
      return await send({ seen: 0, ...decision }); // earlier versions of this page did not say what they had seen
    } catch (error) {
      trouble(`Your last decision was refused: ${error.message}`);
    }
  }
  await advance();
}

function decide(accepted, reason = null) {
  if (!current || question || !hasLooked()) return;
  const seen = Number(current.element.dataset.seen);
  const trim_s = accepted ? trimSeconds() : null;
  exclusively(() => send({ id: current.id, accepted, reason, note: $("#note").value, trim_s, seen }));
}

function insist() {
  if (!hasLooked()) return;
  const { decision, seen, can_overrule } = question;
  const again = { ...decision, seen, trim_s: decision.accepted ? trimSeconds() : null };
  if (can_overrule && !$("#why").value.trim()) return $("#why").focus();
  exclusively(() => send(can_overrule ? { ...again, note: $("#why").value, overrule: true } : again));
}

function leave() {
  if (!question || !hasLooked()) return;
  exclusively(() => {
    kept.forget(`unsent ${question.id}`);
    kept.forget(question.id);
    trouble("");
    return goOn();
  });
}

// If this page saved a decision, undo means that one, and not a later one that was made elsewhere.
async function undo() {
  trouble("");
  const request = { campaign, id: last?.id, seen: last?.seen };
  last = null;
  const { id, html } = await ask("/undo", request, { once: true });
  $("#outcome").innerHTML = html;
  if (decidedDrafts.get(id)) kept.set(id, decidedDrafts.get(id));
  decidedDrafts.delete(id);
  wanted.skip = wanted.skip.filter((skipped) => skipped !== id);
  unload(id);
  await advance(id);
}

const actions = {
  accept: () => decide(true),
  reject: (button) => decide(false, button.dataset.reason),
  note: () => $(question ? "#why" : "#note").focus(),
  skip: () => (question ? leave() : current && exclusively(() => (wanted.skip.push(current.id), advance()))),
  unskip: () => exclusively(() => ((wanted.skip = []), advance())),
  secondOpinions: () =>
    exclusively(async () => {
      wanted.second_opinion = true;
      await advance();
      trouble(current ? "" : "No other lead has decided an episode that you have not.");
    }),
  undo: () => question?.stale || exclusively(undo),
  overrule: () => (question ? insist() : last?.can_overrule && exclusively(() => advance(last.id, last))),
  leave,
};

const KEYS = { ...PLAYER_KEYS, a: "accept", n: "note", s: "skip", u: "undo", v: "overrule", escape: "leave" };

function act(name, button, event) {
  if (name in actions) actions[name](button);
  else if (current) PLAYER_ACTIONS[name]?.(current, event);
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target.matches("textarea")) {
    if (event.key !== "Escape" && (event.key !== "Enter" || event.shiftKey)) return;
    event.preventDefault();
    event.target.blur();
    return event.key === "Enter" && event.target === $("#why") && insist();
  }
  if (event.repeat && event.key === "Enter") return event.preventDefault(); // held down on a button
  const reason = /^[1-9]$/.test(event.key) && document.querySelectorAll("[data-reason]")[event.key - 1];
  const name = reason ? "reject" : KEYS[event.key.toLowerCase()];
  if (!name) return;
  event.preventDefault();
  if (!event.repeat || name === "back" || name === "forward") act(name, reason, event);
});

document.addEventListener("click", (event) => {
  if (event.target.closest("#trouble")) return trouble("");
  const button = event.target.closest("[data-does]");
  if (!button) return;
  if (event.detail) button.blur(); // or a later Enter would press it again
  if (event.detail < 2 || button.closest(".transport")) act(button.dataset.does, button, event);
});

$("#note").addEventListener("input", saveDraft);

setInterval(() => {
  if (!current) exclusively(goOn);
  else if (!work && Date.now() - claimedAt > RENEW_MS) {
    claimedAt = Date.now();
    claim().catch((error) => trouble(error.message));
  }
}, POLL_MS);

history.replaceState(null, "", `/review?${new URLSearchParams({ campaign })}`); // without a link's token
exclusively(goOn);
