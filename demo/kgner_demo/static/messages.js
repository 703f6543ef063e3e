// Displays an error or a note below the control that caused it, or in the corner of the page if there is none.
kgner.createMessageArea = (sheet, findControl) => {
  const corner = sheet.querySelector(".messages");
  const messageByCategory = new Map(); // a new message replaces the previous one of its category

  const positionMessage = ({ box, controlKey }) => {
    const control = controlKey && findControl(controlKey);
    const row = control?.offsetParent && (control.closest("[data-message], table") ?? control.closest(".controls, form, header, .corner-actions") ?? control.closest("label") ?? control);
    box.classList.toggle("beside", Boolean(row));
    if (row && box.previousElementSibling !== row) row.after(box);
    else if (!row && box.parentNode !== corner) corner.append(box);
  };

  const clear = (...categories) => {
    for (const category of categories) {
      messageByCategory.get(category)?.box.remove();
      messageByCategory.delete(category);
    }
  };

  const show = (category, lines, isError, controlKey) => {
    const previous = messageByCategory.get(category);
    if (previous?.text === String(lines) && (!controlKey || controlKey === previous.controlKey)) return;
    clear(category);
    const closeButton = kgner.createElement("button", { className: "icon", ariaLabel: kgner.translate("close"), onclick: () => clear(category) }, "×");
    const content = kgner.createElement("div", {}, ...lines.map((line) => kgner.createElement("p", {}, line)));
    const box = kgner.createElement("div", { className: isError ? "message problem" : "message", role: isError ? "alert" : "status" }, content, closeButton);
    messageByCategory.set(category, { box, controlKey, text: String(lines) });
    positionMessage({ box, controlKey });
    if (box.matches(".beside")) box.scrollIntoView({ block: "nearest" });
  };

  sheet.addEventListener("keydown", ({ key }) => key === "Escape" && clear("action", "rendering"));
  return { show, clear, positionAll: () => messageByCategory.forEach(positionMessage) };
};
