// Shows the status of Wikipedia's download in the masthead, and polls while it runs. Returns a function that refreshes it.
kgner.initWikipediaStatus = (element) => {
  const RETRY_DELAY = 5000;
  const state = kgner.accessStorage("sessionStorage", "wikipedia") ?? {};
  let pollTimer, readyNames;
  let lastRequest = Promise.resolve();

  // Progress is updated in place, so that a button keeps its focus and a click is not lost.
  const renderPart = (slot, html) => {
    const next = kgner.createElement("div", { innerHTML: html });
    const getStructure = (root) => [...root.children].map((child) => `${child.dataset.key} ${kgner.language}`).join();
    if (slot.dataset.structure !== getStructure(next)) {
      slot.dataset.structure = getStructure(next);
      return slot.replaceChildren(...next.children);
    }
    const nextMeters = next.querySelectorAll("[data-progress]");
    slot.querySelectorAll("[data-progress]").forEach((meter, index) => meter.replaceWith(nextMeters[index]));
  };

  const sendRequest = async (fields) => {
    const response = await kgner.postRequest("kgner/status", { page: "wikipedia", state, language: kgner.language, visitor: kgner.sessionKey, ...fields });
    clearTimeout(pollTimer);
    if (response.poll || response.unreached) pollTimer = setTimeout(refresh, response.poll ?? RETRY_DELAY);
    if (!response.parts) return;
    kgner.accessStorage("sessionStorage", "wikipedia", Object.assign(state, response.state));
    for (const slot of element.querySelectorAll("[data-wikipedia]")) renderPart(slot, response.parts[slot.dataset.wikipedia] ?? "");
    // A page may be showing that it lacks this snapshot.
    if (readyNames !== undefined && readyNames !== String(response.ready)) kgner.pages[kgner.getCurrentPageName()]?.refresh();
    readyNames = String(response.ready);
  };
  const enqueueRequest = (fields) => (lastRequest = lastRequest.then(() => sendRequest(fields)).catch(reportError));
  const refresh = () => enqueueRequest({});

  element.addEventListener("click", ({ target }) => {
    const control = target.closest("[data-snapshot]");
    if (control) enqueueRequest({ action: control.dataset.action, given: { name: control.dataset.snapshot } });
  });
  addEventListener("hashchange", refresh);
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  return refresh;
};
