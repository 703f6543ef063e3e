// Hotkeys for judging. They use event.code, the physical key, so that they work while a Chinese input method is on.
kgner.extensions.compare = (page) => {
  addEventListener("keydown", (event) => {
    const key = /^(?:Digit|Numpad|Key)(\w)$/.exec(event.code)?.[1].toLowerCase();
    const isTyping = event.target.closest?.("input:not([type=file]), textarea, [contenteditable]");
    if (kgner.getCurrentPageName() !== "compare" || !key || isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    const button = page.element.querySelector(`[data-key="${key}"]`);
    if (!button) return;
    event.preventDefault(); // a focused select would otherwise jump to another option
    button.click();
  });
  return kgner.extensions.errors(page);
};
