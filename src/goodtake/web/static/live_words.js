// Puts the live page's words on the screen: the banner, the task, the scene, the verdict and the rig's health.
const PEDALS = ["Left", "Middle", "Right"];
// A banner with more letters than this gets smaller ones.
const MOST_LARGE_LETTERS = 110;

const element = (id) => document.getElementById(id);
const shown = new Map();

// Calls `draw` only if the value has changed, since most updates bring nothing but pictures.
function onChange(name, value, draw) {
  const text = JSON.stringify(value);
  if (shown.get(name) !== text) draw(value);
  shown.set(name, text);
}

function made(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function showBanner(banner) {
  onChange("banner", banner, ({ word, colour, headline, detail, filled }) => {
    element("banner").style.setProperty("--tone", colour);
    element("banner").classList.toggle("filled", Boolean(filled));
    element("banner").classList.toggle("wordy", headline.length + detail.length > MOST_LARGE_LETTERS);
    element("word").textContent = word;
    element("headline").textContent = headline;
    element("detail").textContent = detail;
  });
}

// Fills the page with one banner, and so hides all that was said of the rig.
export function showIdle(banner) {
  document.body.classList.add("idle");
  showBanner(banner);
}

export function showWords(words) {
  document.body.classList.remove("idle");
  showBanner(words.banner);
  onChange("task", [words.heading, words.instruction, words.steps, words.step], () => {
    element("heading").textContent = words.heading;
    document.body.classList.toggle("taskless", !words.instruction);
    element("instruction").textContent = words.instruction;
    const progress = (index) => (index === words.step ? "now" : index < words.step ? "done" : "");
    element("steps").replaceChildren(...words.steps.map((step, index) => made("li", step, progress(index))));
    element("steps").querySelector(".now")?.scrollIntoView({ block: "nearest" });
  });
  onChange("scene", words.scene, (scene) => {
    element("cell").hidden = !scene.length;
    const rows = scene.map(([axis, value, changed]) => [made("dt", axis), made("dd", value, changed ? "changed" : "")]);
    element("scene").replaceChildren(...rows.flat());
  });
  onChange("verdict", [words.verdict_of, words.verdict], ([subject, verdict]) => {
    element("last").hidden = !verdict;
    element("last").style.setProperty("--tone", verdict?.colour);
    element("verdict-of").textContent = subject;
    element("verdict").textContent = verdict?.word;
    element("coaching").textContent = verdict?.headline;
  });
  onChange("health", words.health, (health) => {
    const items = health.map(({ text, colour }) => Object.assign(made("li", text), { style: `color: ${colour}` }));
    element("health").replaceChildren(...items);
  });
  onChange("driving", [words.driving, words.controls], ([driving, controls]) => {
    element("controls").textContent = controls;
    element("driving").replaceChildren(...driving.map((text) => made("li", text)));
  });
  onChange("pedals", words.pedals, (pedals) => {
    const items = pedals.map((label) => made("li", label || "–"));
    items.forEach((item, index) => (item.dataset.pedal = PEDALS[index]));
    element("pedals").replaceChildren(...items);
  });
}
