// One episode's cameras and plots on one timeline, which counts rows.

const SPEEDS = [0.5, 1, 1.5, 2, 3, 4];
const HAVE_FUTURE_DATA = 3;
const SETTLE_MS = 120;
const MOST_CORRECTIONS = 3; // a video with fewer frames than rows can never be right
let speed = 1;

// What the player does for the button with each `data-does`, and the key for each.
export const PLAYER_ACTIONS = {
  toggle: (player) => player.toggle(),
  back: (player, event) => player.seek(player.row - (event.shiftKey ? player.fps : 1)),
  forward: (player, event) => player.seek(player.row + (event.shiftKey ? player.fps : 1)),
  start: (player) => player.seek(0),
  end: (player) => player.seek(player.rows),
  slower: (player) => player.changeSpeed(-1),
  faster: (player) => player.changeSpeed(1),
  nextFinding: (player) => player.nextFinding(),
  enlargeNext: (player) => player.enlargeNext(),
  trimStart: (player) => player.keep(player.row, player.trim?.[1] ?? player.rows),
  trimEnd: (player) => player.keep(player.trim?.[0] ?? 0, player.row + 1),
  trimIdle: (player) => player.trimIdle(),
  untrim: (player) => player.keep(0, player.rows),
};
export const PLAYER_KEYS = {
  " ": "toggle", arrowleft: "back", arrowright: "forward", home: "start", end: "end",
  "-": "slower", "+": "faster", "=": "faster", f: "nextFinding", e: "enlargeNext",
  i: "trimStart", o: "trimEnd", t: "trimIdle", x: "untrim",
};

function articleIn(html) {
  const template = document.createElement("template");
  template.innerHTML = html; // rendered and escaped by the server
  return document.importNode(template.content.querySelector("article"), true);
}

export class Player {
  row = 0;
  playing = false;
  trim = null; // the rows to keep: [first, one past the last]
  #corrections = new Map(); // by video, since the last seek

  // `source` is the player's element, or HTML whose <article> becomes it.
  constructor(source, onTrim) {
    this.element = typeof source === "string" ? articleIn(source) : source;
    const data = this.element.dataset;
    [this.id, this.rows, this.fps] = [data.id, Number(data.rows), Number(data.fps)];
    this.onTrim = onTrim;
    this.videos = this.#parts("video");
    for (const video of this.videos) {
      video.addEventListener("error", () => this.#recover(video));
      video.addEventListener("loadedmetadata", () => this.#loaded(video));
      this.#watch(video);
    }
    for (const video of [...this.videos]) {
      if (video.error) this.#recover(video); // it failed before this script ran
      else if (video.readyState) this.#loaded(video);
    }
    for (const button of this.#parts(".enlarge")) {
      button.addEventListener("click", (event) => {
        if (event.detail) button.blur(); // or Space would press it again
        this.#enlarge(button.parentElement.matches(".enlarged") ? null : button.parentElement);
      });
    }
    for (const track of this.#parts(".track")) {
      const follow = (event) => this.seek((event.offsetX / track.clientWidth) * (this.rows - 1));
      track.addEventListener("pointerdown", (event) => (track.setPointerCapture(event.pointerId), follow(event)));
      track.addEventListener("pointermove", (event) => track.hasPointerCapture(event.pointerId) && follow(event));
    }
  }

  show() {
    this.element.hidden = false;
    this.#draw();
  }

  close() {
    this.playing = false;
    const videos = this.videos.splice(0);
    for (const video of videos) {
      video.removeAttribute("src");
      video.load(); // frees its connection and its decoder
    }
    this.element.remove();
  }

  seek(row) {
    this.playing = false;
    this.row = Math.max(0, Math.min(this.rows - 1, Math.round(row)));
    this.#corrections.clear();
    for (const video of this.videos) {
      video.pause();
      this.#place(video);
    }
    this.#draw();
  }

  toggle() {
    if (this.playing) return this.seek(this.row);
    if (this.row === this.rows - 1) this.seek(0);
    const run = (this.playing = { row: this.row, at: performance.now() });
    const tick = () => {
      if (this.playing !== run) return;
      this.#advance(run);
      requestAnimationFrame(tick);
    };
    tick();
  }

  changeSpeed(steps) {
    speed = SPEEDS[SPEEDS.indexOf(speed) + steps] ?? speed;
    this.#draw();
  }

  nextFinding() {
    const rows = JSON.parse(this.element.dataset.moments);
    rows.sort((a, b) => a - b);
    if (rows.length) this.seek(rows.find((row) => row > this.row && this.row < this.rows - 1) ?? rows[0]);
  }

  // Each camera in turn, and then none.
  enlargeNext() {
    const figures = this.#parts(".cameras figure");
    this.#enlarge(figures[figures.findIndex((figure) => figure.matches(".enlarged")) + 1]);
  }

  keep(first, stop) {
    const refusal = first < stop ? "" : "A trim cannot start after its end, so it is unchanged. Move its other end first, or press No trim.";
    for (const note of this.#parts(".trim-refused")) Object.assign(note, { textContent: refusal, hidden: !refusal });
    if (refusal) return;
    this.trim = first <= 0 && stop >= this.rows ? null : [first, Math.min(stop, this.rows)];
    this.#draw();
    this.onTrim();
  }

  trimIdle() {
    const suggested = this.element.dataset.suggested;
    if (suggested) this.keep(...JSON.parse(suggested).map((time) => Math.round(time * this.fps)));
  }

  #parts(selector) {
    return [...this.element.querySelectorAll(selector)];
  }

  #enlarge(chosen) {
    for (const figure of this.#parts(".cameras figure")) {
      figure.classList.toggle("enlarged", figure === chosen);
      figure.querySelector(".enlarge").setAttribute("aria-pressed", figure === chosen);
    }
  }

  // A browser that lacks the codec may open the file and show no picture, without an error.
  #loaded(video) {
    if (video.videoWidth) this.#place(video);
    else this.#recover(video);
  }

  // The middle of the frame, so that rounding cannot land on its neighbour.
  #place(video, shareOfFrame = 0.5) {
    if (video.readyState) video.currentTime = (this.row + shareOfFrame) / this.fps;
  }

  // A seek that interrupts playback can leave a neighbouring frame on screen, whatever `currentTime` says.
  #watch(video) {
    let shownRow, timer;
    const correct = () => {
      const made = this.#corrections.get(video) ?? 0;
      if (this.playing || video.seeking || shownRow === this.row || made === MOST_CORRECTIONS) return;
      this.#corrections.set(video, made + 1);
      this.#place(video, 0.4 - 0.1 * made); // a seek to the very same time would be ignored
    };
    const correctSoon = () => {
      clearTimeout(timer);
      timer = setTimeout(correct, SETTLE_MS);
    };
    const presented = (_, { mediaTime }) => {
      shownRow = Math.round(mediaTime * this.fps);
      video.requestVideoFrameCallback(presented);
      correctSoon();
    };
    if (!video.requestVideoFrameCallback) return;
    video.requestVideoFrameCallback(presented);
    video.addEventListener("seeked", correctSoon);
  }

  // The slowest camera sets the pace, and the others are held back until it has caught up.
  #advance(run) {
    const now = performance.now();
    const rowOf = (video) => video.currentTime * this.fps;
    const live = this.videos.filter((video) => !video.ended && !(rowOf(video) + 1 > video.duration * this.fps));
    run.row = live.length ? Math.min(...live.map(rowOf)) : run.row + ((now - run.at) / 1000) * this.fps * speed;
    run.at = now;
    const loading = live.some((video) => video.readyState < HAVE_FUTURE_DATA);
    for (const video of live) {
      const ahead = rowOf(video) - run.row;
      const rate = speed * (ahead > 0.5 ? 0.8 : 1);
      if (video.playbackRate !== rate) video.playbackRate = rate;
      if (ahead > 2 * speed || (loading && video.readyState >= HAVE_FUTURE_DATA)) video.pause();
      else if (video.paused) video.play().catch(() => {}); // a pause that overtakes it is no error
    }
    this.row = Math.min(this.rows - 1, Math.floor(run.row));
    if (this.row === this.rows - 1) this.seek(this.row);
    else this.#draw();
  }

  // A browser that lacks the camera's codec gets H.264.
  #recover(video) {
    if (!this.videos.includes(video)) return;
    if (!video.src.endsWith("?h264")) return void (video.src += "?h264");
    this.videos.splice(this.videos.indexOf(video), 1);
    video.nextElementSibling.append(": cannot be played. It is damaged, or this browser lacks H.264");
  }

  #draw() {
    const part = (name) => this.element.querySelector(name);
    if (!part(".transport")) return;
    const share = (row) => `${(100 * row) / Math.max(1, this.rows - 1)}%`;
    const [first, stop] = this.trim ?? [0, this.rows];
    for (const playhead of this.#parts(".playhead")) playhead.style.left = share(this.row);
    for (const cut of this.#parts(".cut.before")) cut.style.width = share(first);
    for (const cut of this.#parts(".cut.after")) cut.style.width = share(this.rows - stop);
    for (const button of this.#parts("[data-does=untrim]")) button.hidden = !this.trim;
    const say = (name, text) => part(name).textContent === text || (part(name).textContent = text);
    say(".playing", this.playing ? "Pause" : "Play");
    say(".speed", `${speed}×`);
    say(".position", `${(this.row / this.fps).toFixed(2)} s · frame ${this.row} of ${this.rows}`);
  }
}
