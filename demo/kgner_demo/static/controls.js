// A control displays the page's state, or else a draft: user input that the server has not yet accepted.
kgner.createControls = (element, drafts) => {
  const FIELD_SELECTOR = ":is(input:not([type=file], [type=hidden]), select, textarea):is([name], [data-do]):not([data-own] *)";
  const isCheckable = (node) => node.type === "checkbox" || node.type === "radio";
  const isTextField = (node) => node.matches("textarea, input:not([type=checkbox], [type=radio], [type=range], [type=color], [type=file])");
  const getValue = (node) => (node.type === "checkbox" ? node.checked : node.value);

  // Identifies a control by its name and action, so that the key survives re-rendering.
  const getKey = (node) => {
    const getBinding = (source) => [source?.dataset.do, source?.dataset.id ?? source?.dataset.given, source?.dataset.set];
    return JSON.stringify([node.closest("[data-scope]")?.dataset.scope, node.tagName, node.getAttribute("name"), ...getBinding(node), ...getBinding(node.form)]);
  };
  const findByKey = (key, root = element) => [...root.querySelectorAll("input, select, textarea, button, form, [data-set]")].find((node) => getKey(node) === key);

  const syncValues = (root = element) => {
    for (const node of root.querySelectorAll(FIELD_SELECTOR)) {
      const key = getKey(node);
      if ((drafts[key]?.refusedOver ?? node.defaultValue) !== node.defaultValue) delete drafts[key]; // the state changed after the rejection
      const draft = drafts[key]?.value;
      if (isCheckable(node)) node.checked = draft === undefined ? node.defaultChecked : draft === (node.type === "radio" ? node.value : true);
      else {
        const renderedValue = node.tagName === "SELECT" ? (node.querySelector("[selected]") ?? node.options[0])?.value : node.defaultValue;
        if (node.value !== (draft ?? renderedValue)) node.value = draft ?? renderedValue;
      }
    }
  };

  // Preserves the focus, the selection, open <details> elements and scroll positions.
  const replaceHtml = (slot, html) => {
    const oldFocus = slot.contains(document.activeElement) ? document.activeElement : null;
    const getFocusables = () => [...slot.querySelectorAll("input, select, textarea, button")];
    const [key, index, start, end] = oldFocus ? [getKey(oldFocus), getFocusables().indexOf(oldFocus), oldFocus.selectionStart, oldFocus.selectionEnd] : [];
    const openStates = new Map([...slot.querySelectorAll("details[data-name]")].map((node) => [node.dataset.name, node.open]));
    const scrollPositions = new Map([...slot.querySelectorAll("[data-scroll]")].map((node) => [node.dataset.scroll, node.scrollTop]));
    const focusScrollTop = oldFocus?.scrollTop;
    if (oldFocus) oldFocus.dataset.replaced = ""; // its removal fires a change event, which must be ignored
    const oldFileInputs = [...slot.querySelectorAll("[type=file]")];
    slot.innerHTML = html;
    // A file dialog may be open, and the change event of a detached input would not reach the page.
    for (const node of slot.querySelectorAll("[type=file]")) {
      const oldInput = oldFileInputs.find((candidate) => !candidate.isConnected && candidate.isEqualNode(node));
      if (oldInput) node.replaceWith(oldInput);
    }
    for (const node of slot.querySelectorAll("details[data-name]")) node.open = openStates.get(node.dataset.name) ?? node.open;
    for (const node of slot.querySelectorAll("[data-scroll]")) node.scrollTop = scrollPositions.get(node.dataset.scroll) ?? 0;
    syncValues(slot);
    if (!oldFocus) return;
    const nodeAtIndex = getFocusables()[index];
    const fallback = nodeAtIndex?.tagName === oldFocus.tagName && nodeAtIndex.name === oldFocus.name ? nodeAtIndex : null;
    const newFocus = fallback && getKey(fallback) === key ? fallback : (findByKey(key, slot) ?? fallback);
    if (!newFocus) return;
    newFocus.focus({ preventScroll: true });
    if (start != null) newFocus.setSelectionRange?.(start, end);
    newFocus.scrollTop = focusScrollTop;
  };

  return { FIELD_SELECTOR, isTextField, getValue, getKey, findByKey, syncValues, replaceHtml };
};
