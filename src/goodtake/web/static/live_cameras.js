// Draws the live page's pictures, and the mark or the ghost over them.

// From this age a picture's caption says how far behind it is, and goes on saying so for a moment.
const LATE_MS = 300;
const LATE_SHOWN_MS = 1000;
const ANSWERS = { true: ["✓ ", "var(--good)"], false: ["▲ ", "var(--warn)"], null: ["", "var(--accent)"] };
const NO_GHOST = "No ghost: this cell has no good take on this rig yet.";

const strip = document.querySelector("#cameras");
let views = new Map();

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
  element.hidden = !text;
}

class CameraView {
  constructor(name) {
    this.name = name;
    this.figure = document.querySelector("#camera").content.firstElementChild.cloneNode(true);
    this.part = (selector) => this.figure.querySelector(selector);
    this.canvas = this.part("canvas");
    this.context = this.canvas.getContext("2d", { alpha: false });
    this.part(".name").textContent = name;
    this.figure.addEventListener("click", () => enlarge(this, true));
    this.figure.addEventListener("keydown", (event) => event.key === "Enter" && enlarge(this, true));
    const ghost = this.part("img");
    ghost.addEventListener("load", () => (ghost.hidden = !this.ghostSource));
    ghost.addEventListener("error", () => (this.isGhostLost = true));
  }

  draw(camera, bitmap, ageMs) {
    if (bitmap) {
      if (this.canvas.width !== bitmap.width || this.canvas.height !== bitmap.height) {
        Object.assign(this.canvas, { width: bitmap.width, height: bitmap.height });
        // The table's plane counts pixels from the centre of the first.
        this.part("svg").setAttribute("viewBox", `-0.5 -0.5 ${bitmap.width} ${bitmap.height}`);
      }
      this.context.drawImage(bitmap, 0, 0);
      bitmap.close();
    }
    this.figure.classList.toggle("blind", Boolean(camera.problem));
    setText(this.part(".problem"), camera.problem ? `▲ ${camera.problem}` : "");
    const nowMs = performance.now();
    if (ageMs > LATE_MS) Object.assign(this, { lateMs: ageMs, lateUntilMs: nowMs + LATE_SHOWN_MS });
    const isLate = nowMs < this.lateUntilMs && !camera.problem;
    setText(this.part(".delay"), isLate ? `▲ ${(this.lateMs / 1000).toFixed(1)} s behind` : "");
  }

  drawMarks(marks) {
    for (const shape of ["ring", "arrow", "found"]) {
      const points = (marks?.[shape] ?? []).join(" ");
      for (const line of this.figure.querySelectorAll(`.${shape}`)) {
        if (line.getAttribute("points") !== points) line.setAttribute("points", points);
      }
    }
  }

  drawGhost(ghost) {
    const source = ghost && `/ghost?${new URLSearchParams({ take: ghost.episode_id, camera: this.name })}`;
    if (source === this.ghostSource) return;
    Object.assign(this, { ghostSource: source, isGhostLost: false });
    this.part("img").hidden = true;
    if (source) this.part("img").src = source;
  }

  say(text, agrees = null) {
    const [sign, tone] = ANSWERS[agrees];
    this.figure.style.setProperty("--tone", tone);
    this.part(".answer").classList.toggle("aside", agrees === null);
    setText(this.part(".answer"), text && sign + text);
  }
}

function enlarge(chosen, remember = false) {
  for (const view of views.values()) view.figure.classList.toggle("large", view === chosen);
  if (remember) localStorage.setItem("large", chosen.name);
}

function arrange(cameras) {
  const names = cameras.map((camera) => camera.name);
  if (JSON.stringify(names) === JSON.stringify([...views.keys()])) return;
  views = new Map(names.map((name) => [name, new CameraView(name)]));
  strip.replaceChildren(...[...views.values()].map((view) => view.figure));
  strip.style.setProperty("--others", Math.max(names.length - 1, 1));
  enlarge(views.get(localStorage.getItem("large")) ?? views.get(tableCamera(cameras)));
}

function tableCamera(cameras) {
  return (cameras.find((camera) => !camera.is_on_arm) ?? cameras[0])?.name;
}

function drawOverlay(view, camera, { overlay, cameras }, mode) {
  const isTableCamera = camera.name === (overlay?.marks?.camera ?? tableCamera(cameras));
  view.drawMarks(mode === "mark" && isTableCamera ? overlay?.marks : null);
  view.drawGhost(mode === "ghost" && (isTableCamera || !camera.is_on_arm) ? (overlay?.ghost ?? null) : null);
  if (!overlay || !isTableCamera || mode === "none" || camera.problem) view.say("");
  else if (mode === "mark") view.say(overlay.answer.text, overlay.answer.agrees);
  else if (view.isGhostLost) view.say("No ghost: the reference take's picture cannot be read.");
  else view.say(overlay.ghost?.caption ?? NO_GHOST);
}

export async function showCameras(update, mode) {
  const bitmaps = await Promise.all(update.cameras.map(({ jpeg }) => jpeg && createImageBitmap(jpeg)));
  arrange(update.cameras);
  update.cameras.forEach((camera, index) => {
    const view = views.get(camera.name);
    view.draw(camera, bitmaps[index], camera.age_ms + performance.now() - update.sampledMs);
    drawOverlay(view, camera, update, mode);
  });
}

// Forgets the overlays, so that a ghost is fetched again from whichever station comes back.
export function hideCameras() {
  for (const view of views.values()) view.drawGhost(null);
}
