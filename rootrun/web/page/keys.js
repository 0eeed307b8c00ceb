// Single-key shortcuts. A key presses the control whose `data-key` it is.

const LINE_STEPS = { j: 1, k: -1, ArrowDown: 1, ArrowUp: -1 };

function moveByLine(step) {
  const lines = [...document.querySelectorAll(".file[open] .line")], at = lines.indexOf(document.activeElement);
  const inView = () => lines.find((line) => line.getBoundingClientRect().top > 0);
  (at < 0 ? inView() : lines[at + step])?.focus();
}

export function onShortcut(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented || target.closest("input, textarea, select, dialog")) return;
  const control = [...document.querySelectorAll("[data-key]")].find(({ dataset }) => dataset.key === key);
  const step = (key.length === 1 || target.matches(".line")) && LINE_STEPS[key];
  if (!control && !step) return;
  event.preventDefault();
  control ? control.click() : moveByLine(step);
}
