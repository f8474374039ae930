// Follows a dataset's checks, and shows their findings once there are any.

import { ask } from "./link.js";

const POLL_MS = 1000;
const notice = document.querySelector("#checking");
let touched = Boolean(document.querySelector("#episode")); // loading again would lose a choice, or the place in a video
for (const kind of ["keydown", "pointerdown"]) addEventListener(kind, () => (touched = true));

for (;;) {
  const { is_checking, progress } = JSON.parse(await ask("/progress"));
  if (!is_checking) break;
  notice.firstElementChild.textContent = `${progress}.`;
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
if (touched) {
  const button = Object.assign(document.createElement("button"), { textContent: "Show the findings" });
  button.addEventListener("click", () => location.reload());
  notice.replaceChildren("The checks have ended. ", button);
} else {
  location.reload();
}
