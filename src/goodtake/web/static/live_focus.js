// Warns while the live page has the keyboard, since the hold key and most pedals then miss the station.
// On a tablet the focus takes nothing from the terminal, so there only a key press brings the warning.
const warning = document.querySelector("#focus");
let isBesideTheTerminal = ["127.0.0.1", "localhost", "[::1]"].includes(location.hostname);

function showWarning() {
  warning.hidden = !(isBesideTheTerminal && document.hasFocus());
}

addEventListener("focus", showWarning);
addEventListener("blur", showWarning);
addEventListener("keydown", () => {
  isBesideTheTerminal = true;
  showWarning();
});
showWarning();
