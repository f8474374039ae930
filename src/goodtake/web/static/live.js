// The live page: asks the station for one update after another, and says so whenever it is not live.
import { showCameras, hideCameras } from "./live_cameras.js";
import { showWords, showIdle } from "./live_words.js";

// A view that is older than this is taken off the screen.
const STALE_MS = 1000;
const GIVE_UP_MS = 5000;
const RETRY_MS = 500;
const NOT_LIVE = { word: "NOT LIVE", colour: "#ffc857" };
const RECONNECTS = "Do not judge the rig by this page. It reconnects by itself.";
const IDLE = {
  gone: { ...NOT_LIVE, headline: "The shift has ended, or the station is out of reach.", detail: RECONNECTS },
  silent: { ...NOT_LIVE, headline: "The station does not answer.", detail: RECONNECTS },
  slow: { ...NOT_LIVE, headline: "The connection is too slow to show the rig as it is.", detail: RECONNECTS },
  refused: { ...NOT_LIVE, headline: "The station asks for another key.", detail: "Open the link on its screen." },
  noRig: { word: "WAIT", colour: "#9199a6", headline: "No rig is open.", detail: "Go on at the station's screen." },
};

const choice = document.querySelector("#overlay");
const chosenOverlay = () => choice.querySelector(":checked").value;
for (const input of choice.elements) input.checked ||= input.value === localStorage.getItem("overlay");
choice.addEventListener("change", () => localStorage.setItem("overlay", chosenOverlay()));

let serial = 0;
let watchdog;

function goIdle(banner) {
  clearTimeout(watchdog);
  hideCameras();
  showIdle(banner);
}

// Returns the next update with its pictures, or else the banner that says why there is none.
async function nextUpdate() {
  const askedMs = performance.now();
  const query = `after=${serial}${chosenOverlay() === "none" ? "" : "&scene"}`;
  try {
    const response = await fetch(`/update?${query}`, { signal: AbortSignal.timeout(GIVE_UP_MS) });
    if (!response.ok) return { idle: response.status === 401 ? IDLE.refused : IDLE.silent };
    const body = await response.arrayBuffer();
    let at = 4 + new DataView(body).getUint32(0, true);
    const update = JSON.parse(new TextDecoder().decode(new Uint8Array(body, 4, at - 4)));
    for (const camera of update.cameras) {
      camera.jpeg = camera.bytes ? new Blob([new Uint8Array(body, at, camera.bytes)]) : null;
      at += camera.bytes;
    }
    // When the station looked, on this browser's clock. It errs on the early side.
    update.sampledMs = askedMs + update.waited_ms - update.age_ms;
    serial = update.serial;
    return update;
  } catch (error) {
    return { idle: error.name === "TimeoutError" ? IDLE.silent : IDLE.gone };
  }
}

async function show(update) {
  if (!update.words) return goIdle(IDLE.noRig);
  await showCameras(update, chosenOverlay());
  const leftMs = update.sampledMs + STALE_MS - performance.now();
  if (leftMs <= 0) return goIdle(IDLE.slow);
  if (document.hidden) return;
  showWords(update.words);
  clearTimeout(watchdog);
  watchdog = setTimeout(goIdle, leftMs, IDLE.silent);
}

// A hidden page asks for nothing, and must not come back with what it last showed.
function untilVisible() {
  return new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}
document.addEventListener("visibilitychange", () => {
  if (document.hidden) goIdle({ ...IDLE.noRig, headline: "Connecting to the station.", detail: "" });
  else navigator.wakeLock?.request().catch(() => {});
});
navigator.wakeLock?.request().catch(() => {});

// The next update is fetched while this one is drawn, and no further one until that is done.
let drawing = Promise.resolve();
for (;;) {
  if (document.hidden) await untilVisible();
  const update = await nextUpdate();
  await drawing;
  if (update.idle) {
    serial = 0;
    goIdle(update.idle);
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  } else {
    drawing = show(update).catch((error) => {
      serial = 0;
      reportError(error);
    });
  }
}
