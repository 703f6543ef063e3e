// Connects the editor to the Annotate page.
kgner.extensions.annotate = (page) => {
  const editor = kgner.createEditor(page.element.querySelector("[data-part=editor]"), page);
  return {
    before: editor.flushEdits,
    drawn(reply) {
      for (const time of page.element.querySelectorAll("[data-time]")) time.textContent = kgner.formatLocalTime(time.dataset.time);
      if ("setup" in reply) editor.configure(reply.setup);
    },
    // Renaming a label to another label's name merges the two, which needs confirmation.
    allows: ({ given }, control) => {
      const question = JSON.parse(control.dataset.mergeQuestions ?? "{}")[given.name?.trim()];
      return typeof question !== "string" || confirm(question);
    },
  };
};
