/** Keeps one gesture from acting twice: a double click, or an Enter key that is held down. */

const CONTROLS = "button, a[href], [role^=menuitem], [role=option], input[type=checkbox]";
let firstClicked: Element | null = null;

function controlOf({ target }: Event): Element | null {
  return target instanceof Element ? target.closest(CONTROLS) : null;
}

function drop(event: Event) {
  event.preventDefault();
  event.stopPropagation();
}

/** A control that is meant to be clicked in quick succession, such as Undo, has `data-repeats`. */
function onClick(event: MouseEvent) {
  const control = controlOf(event);
  if (event.detail <= 1) firstClicked = control;
  else if (control && !(control === firstClicked && control.matches(REPEATING))) drop(event);
}
const REPEATING = "input, [data-repeats], [data-repeats] *";

function onKey(event: KeyboardEvent) {
  const acts = controlOf(event) || event.target instanceof HTMLInputElement;
  if (event.repeat && event.key === "Enter" && acts) drop(event);
}

export function ignoreRepeats() {
  addEventListener("click", onClick, { capture: true });
  addEventListener("keydown", onKey, { capture: true });
}
