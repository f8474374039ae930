// Edits an episode's subtasks or mistakes, as bars on the timeline and as a list of names and times.
//
// A span counts rows, from `start` up to but not including `stop`. Subtasks never overlap: one that grows
// pushes its neighbour's end. Mistakes may overlap.

const LEAST_DRAG_PX = 4;
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

export class SpanEditor {
  spans = [];
  chosen = null;

  // `onChoose` is called when one of its spans becomes the chosen one, and `onChange` after every change.
  constructor(fieldset, lane, player, onChoose, onChange) {
    Object.assign(this, { lane, player, onChoose, onChange, kind: fieldset.dataset.kind });
    this.list = fieldset.querySelector("ol");
    this.exclusive = this.kind === "subtasks";
    const stored = [...this.list.children].map((item) => item.dataset);
    this.list.replaceChildren();
    for (const { start, end, text } of stored) this.#insert(this.#rowAt(start), this.#rowAt(end), text);
    lane.append(Object.assign(document.createElement("i"), { className: "playhead" }));
    lane.addEventListener("pointerdown", (event) => this.#drag(event));
    fieldset.querySelector(".add").addEventListener("click", () => this.addAtPlayhead());
    this.#draw();
  }

  value() {
    const fps = this.player.fps;
    return this.spans.map(({ start, stop, text }) => ({ start_s: start / fps, end_s: stop / fps, text }));
  }

  // A new subtask runs to the next one, and splits any that it starts within. A new mistake lasts a second.
  addAtPlayhead() {
    const { row, rows, fps } = this.player;
    this.player.seek(row);
    const around = this.exclusive && this.spans.find(({ start, stop }) => start <= row && row < stop);
    let span = around;
    if (!around || around.start < row) {
      const next = this.spans.find(({ start }) => start > row)?.start ?? rows;
      const stop = around ? around.stop : this.exclusive ? next : Math.min(rows, row + Math.ceil(fps));
      if (around) around.stop = row;
      span = this.#insert(row, stop, this.#nextName());
    }
    this.choose(span);
    this.#name(span);
  }

  moveEndToPlayhead(end, span = this.chosen) {
    if (span) this.#moveEnd(span, end, this.player.row + (end === "stop"));
  }

  choose(span) {
    this.chosen = span;
    if (span) this.onChoose(this);
    this.#draw();
  }

  #rowAt(seconds) {
    return clamp(Math.round(Number(seconds) * this.player.fps), 0, this.player.rows);
  }

  #nextName() {
    const steps = [...document.querySelector("#steps").options].map((option) => option.value);
    const unused = this.exclusive && steps.find((step) => this.spans.every(({ text }) => text !== step));
    return unused || `${this.exclusive ? "Subtask" : "Mistake"} ${this.spans.length + 1}`;
  }

  #name(span) {
    span.item.querySelector(".text").focus();
    span.item.querySelector(".text").select();
  }

  #insert(start, stop, text) {
    const item = document.querySelector("#span-row").content.firstElementChild.cloneNode(true);
    const bar = Object.assign(document.createElement("div"), { className: "bar" });
    bar.innerHTML = '<i class="start"></i><span></span><i class="stop"></i>';
    const span = { start, stop, text, item, bar };
    const on = (selector, kind, action) => item.querySelector(selector).addEventListener(kind, action);
    item.querySelector(".text").value = text;
    if (this.exclusive) item.querySelector(".text").setAttribute("list", "steps");
    item.addEventListener("focusin", () => this.chosen === span || this.choose(span));
    on(".text", "input", ({ target }) => ((span.text = target.value), this.#draw()));
    on(".remove", "click", () => this.#remove(span));
    for (const end of ["start", "stop"]) {
      on(`.${end}-here`, "click", () => this.moveEndToPlayhead(end, span));
      on(`input.${end}`, "change", ({ target }) => {
        this.#moveEnd(span, end, target.value === "" ? span[end] : this.#rowAt(target.value));
        this.player.seek(span[end] - (end === "stop"));
      });
    }
    const later = this.spans.findIndex((other) => other.start > start);
    this.list.insertBefore(item, this.spans[later]?.item ?? null);
    this.spans.splice(later < 0 ? this.spans.length : later, 0, span);
    this.lane.append(bar);
    return span;
  }

  #remove(span) {
    this.list.nextElementSibling.focus();
    this.spans.splice(this.spans.indexOf(span), 1);
    span.item.remove();
    span.bar.remove();
    this.choose(null);
  }

  // The rows that a span may take, if each neighbour keeps at least one.
  #room(span) {
    const [before, after] = this.#neighbours(span);
    return [before ? before.start + 1 : 0, after ? after.stop - 1 : this.player.rows];
  }

  #neighbours(span) {
    const at = this.spans.indexOf(span);
    return this.exclusive ? [this.spans[at - 1], this.spans[at + 1]] : [];
  }

  // An end that passes the other takes it along, so that a span's two times can be typed in either order.
  #moveEnd(span, end, row) {
    const [least, most] = this.#room(span);
    const start = end === "start" ? clamp(row, least, most - 1) : Math.min(span.start, Math.max(row - 1, least));
    this.#place(span, start, Math.max(start + 1, end === "stop" ? Math.min(row, most) : span.stop));
  }

  #place(span, start, stop) {
    const [before, after] = this.#neighbours(span);
    Object.assign(span, { start, stop });
    if (before) before.stop = Math.min(before.stop, start);
    if (after) after.start = Math.max(after.start, stop);
    this.#draw();
  }

  // Dragging an end moves it, dragging a bar moves both, and dragging where there is none draws a new one.
  #drag(down) {
    const { lane, player } = this;
    const box = lane.getBoundingClientRect();
    const rowOf = ({ clientX }) => clamp(Math.round(((clientX - box.left) / box.width) * (player.rows - 1)), 0, player.rows);
    const from = Math.min(rowOf(down), player.rows - 1);
    const end = ["start", "stop"].find((name) => down.target.matches(`i.${name}`));
    let span = this.spans.find(({ bar }) => bar.contains(down.target));
    const isNew = !span;
    const before = this.spans.map((each) => [each, { start: each.start, stop: each.stop }]);
    const { start, stop } = span ?? {};
    let moved = false;
    const follow = (event) => {
      if (!(moved ||= Math.abs(event.clientX - down.clientX) >= LEAST_DRAG_PX)) return;
      if (isNew && this.exclusive && before.some(([, was]) => was.start <= from && from < was.stop)) return;
      for (const [each, was] of before) Object.assign(each, was); // a pushed neighbour follows back
      if (!span) this.choose((span = this.#insert(from, from + 1, this.#nextName())));
      const [least, most] = this.#room(span);
      const row = rowOf(event);
      if (isNew) {
        const first = Math.max(least, Math.min(from, row));
        this.#place(span, first, clamp(Math.max(from, row), first + 1, most));
      } else if (end) {
        this.#moveEnd(span, end, span[end] + row - from);
      } else {
        const shift = clamp(row - from, least - start, most - stop);
        this.#place(span, start + shift, stop + shift);
      }
      player.seek(isNew ? row : end === "stop" ? span.stop - 1 : span.start);
    };
    const dragging = new AbortController();
    const finish = () => {
      dragging.abort();
      if (!moved) player.seek(from);
      else if (isNew && span) this.#name(span);
    };
    down.preventDefault();
    document.activeElement.blur();
    lane.setPointerCapture(down.pointerId);
    lane.addEventListener("pointermove", follow, { signal: dragging.signal });
    for (const kind of ["pointerup", "pointercancel"]) lane.addEventListener(kind, finish, { signal: dragging.signal });
    this.choose(span ?? null);
  }

  #draw() {
    const { rows, fps } = this.player;
    const percent = (row) => Math.min(100, (100 * row) / Math.max(1, rows - 1));
    for (const span of this.spans) {
      const { start, stop, text, item, bar } = span;
      Object.assign(bar.style, { left: `${percent(start)}%`, width: `${percent(stop) - percent(start)}%` });
      bar.title = bar.querySelector("span").textContent = text;
      for (const end of ["start", "stop"]) item.querySelector(`input.${end}`).value = (span[end] / fps).toFixed(2);
      for (const element of [item, bar]) element.classList.toggle("chosen", span === this.chosen);
    }
    this.onChange();
  }
}
