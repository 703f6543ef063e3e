// Turns the DOM events of a page's controls into drafts and requests.
kgner.bindInputEvents = (element, { controls, drafts, persistState, submitFromControl, showMessage }) => {
  const DEBOUNCE_MS = 600;
  const SUBMIT_ON_BLUR_SELECTOR = "form[data-on-leave] [name]";
  const { FIELD_SELECTOR, getKey } = controls;
  let debounceTimer;

  const getArguments = (node) => JSON.parse(node?.dataset.given ?? "{}");
  const getFormFields = (form) => [...form.querySelectorAll(FIELD_SELECTOR)].filter((field) => field.name);
  const hasUnsentDraft = (field) => drafts[getKey(field)]?.sent === false;
  const submitForm = (form, button) => {
    if (!form.reportValidity()) return;
    const given = { ...getArguments(form), ...Object.fromEntries(new FormData(form)), ...getArguments(button) };
    submitFromControl(form, { action: form.dataset.do, given }, getFormFields(form));
  };
  const commitField = (field) => {
    if ("replaced" in field.dataset || !field.matches(FIELD_SELECTOR) || !hasUnsentDraft(field)) return;
    const value = controls.getValue(field);
    const background = "quiet" in field.dataset;
    if (field.dataset.do) submitFromControl(field, { action: field.dataset.do, given: { ...getArguments(field), value }, background }, [field]);
    else if (!field.form) submitFromControl(field, { changed: { [field.name]: value }, background }, [field]);
    else if ("onChange" in field.form.dataset) submitForm(field.form);
  };
  const commitForm = (form) => {
    const fields = getFormFields(form);
    if (!fields.some((field) => "replaced" in field.dataset) && fields.some(hasUnsentDraft)) submitForm(form);
  };
  // A draft restored after a reload has had no change event, and must be sent before the next action.
  const commitAllFields = () => element.querySelectorAll(FIELD_SELECTOR).forEach((field) => field.form || commitField(field));
  const saveDraft = (field) => {
    const [key, value] = [getKey(field), controls.getValue(field)];
    if (drafts[key]?.value !== value) drafts[key] = { value, sent: false, isText: controls.isTextField(field) };
    persistState();
  };

  const copyLink = async (url, button) => {
    const isCopied = await navigator.clipboard?.writeText(url).then(() => true, () => false);
    showMessage([kgner.translate(isCopied ? "copied" : "link"), url], false, button);
  };
  const submitFiles = (fileInput, files) => {
    const maxBytes = Number(element.querySelector("[data-limit]").dataset.limit);
    const oversizedFile = files.find((file) => file.size > maxBytes);
    if (oversizedFile) return showMessage([kgner.translate("file_too_large", { name: oversizedFile.name, limit: maxBytes >> 20 })], true, fileInput);
    commitAllFields();
    if (files.length) submitFromControl(fileInput, { action: fileInput.dataset.do, given: getArguments(fileInput), files });
  };
  // A file dropped inside a `data-drop` element goes to the file input in that element.
  const findDropInput = (event) => event.dataTransfer.types.includes("Files") && event.target.closest("[data-drop]")?.querySelector("[type=file]");
  const highlightDropZone = (event, isActive) => event.target.closest("[data-drop]")?.classList.toggle("dropping", isActive);
  const waitForEvent = (...types) => new Promise((resolve) => {
    for (const type of types) addEventListener(type, () => setTimeout(resolve), { once: true, capture: true });
  });

  // The two promises are pending while a control is pressed, and while an IME composes text.
  const input = { commitField, pointerRelease: null, compositionEnd: null };
  const handlers = {
    pointerdown({ target }) {
      if (target.closest("button, summary, label, [data-set], [type=checkbox], [type=range]")) input.pointerRelease = waitForEvent("pointerup", "pointercancel");
    },
    compositionstart({ target }) {
      if (target.matches(FIELD_SELECTOR)) input.compositionEnd = waitForEvent("compositionend", "focusout");
    },
    async click(event) {
      const control = event.target.closest("[data-set], [data-link], button[data-do], form[data-do] button:not([type=button])");
      if (!control) return;
      const { set, link, confirm: question, reveal, do: action } = control.dataset;
      if (event.detail > 1 && (action || !set)) return event.preventDefault(); // the second click of a double click
      if (link) return copyLink(new URL(link, location).href, control);
      if ((!set && !action) || (question && !confirm(question))) return;
      commitAllFields();
      await submitFromControl(control, { action, given: getArguments(control), changed: JSON.parse(set ?? "{}") });
      if (reveal) element.querySelector(`[data-part=${reveal}]`).scrollIntoView({ block: "nearest" });
    },
    submit(event) {
      event.preventDefault();
      commitAllFields();
      submitForm(event.target, event.submitter);
    },
    input({ target }) {
      if (!target.matches(FIELD_SELECTOR)) return;
      saveDraft(target);
      clearTimeout(debounceTimer);
      if ("quiet" in target.dataset) debounceTimer = setTimeout((key) => commitField(controls.findByKey(key) ?? target), DEBOUNCE_MS, getKey(target));
    },
    change({ target }) {
      if (target.type === "file") {
        submitFiles(target, [...target.files]);
        target.value = "";
      } else if (target.matches(FIELD_SELECTOR) && !("replaced" in target.dataset)) {
        if (!controls.isTextField(target)) saveDraft(target);
        if (!target.matches(SUBMIT_ON_BLUR_SELECTOR)) commitField(target);
      }
    },
    focusout({ target, relatedTarget }) {
      if (!target.matches(SUBMIT_ON_BLUR_SELECTOR)) commitField(target);
      else if (!relatedTarget?.name || relatedTarget.form !== target.form) commitForm(target.form);
    },
    keydown({ key, target, isComposing }) {
      if (key !== "Enter" || isComposing) return;
      if (target.matches(SUBMIT_ON_BLUR_SELECTOR)) commitForm(target.form);
      else if (target.tagName === "INPUT" && !target.form) commitField(target);
      else if (target.matches("[data-set]:not(button)")) target.dispatchEvent(new MouseEvent("click", { bubbles: true }));
    },
    dragover(event) {
      if (!findDropInput(event)) return;
      event.preventDefault();
      highlightDropZone(event, true);
    },
    dragleave: (event) => highlightDropZone(event, false),
    drop(event) {
      highlightDropZone(event, false);
      if (!findDropInput(event)) return;
      event.preventDefault();
      submitFiles(findDropInput(event), [...event.dataTransfer.files]);
    },
  };
  for (const [type, handler] of Object.entries(handlers)) element.addEventListener(type, handler);
  return input;
};
