// Holds a page's state, sends its requests to the server in order, and renders the parts in each response.
// The state, the drafts and the pending requests are persisted, so that a reload or a network failure loses none.
kgner.initPage = (name, element) => {
  const storageKey = `page.${name}`;
  const { state, drafts, queue: requests } = kgner.accessStorage("sessionStorage", storageKey) ?? { state: kgner.accessStorage("localStorage", storageKey) ?? {}, drafts: {}, queue: [] };
  const persistState = () => kgner.accessStorage("sessionStorage", storageKey, { state, drafts, queue: requests.filter((request) => !request.files) });
  const isPersisted = () => kgner.accessStorage("sessionStorage", storageKey) !== null && !requests.some((request) => request.files);
  const controls = kgner.createControls(element, drafts);
  const messages = kgner.createMessageArea(element.querySelector(".sheet"), controls.findByKey);
  const htmlByPart = {};
  const resolvers = new Map(); // of each pending request's promise
  let extension = {};
  let hasUserInput, pollTimer;

  const postPageRequest = (fields) => kgner.postRequest("kgner/call", { page: name, state, language: kgner.language, visitor: kgner.sessionKey, user: kgner.user, tab: kgner.tabId, ...fields });

  // Replaces the request's files with their paths on the server. Returns the response only if the upload failed.
  const uploadFiles = async (request) => {
    const form = new FormData();
    for (const file of request.files) form.append("files", file);
    const paths = await kgner.postRequest("gradio_api/upload", form);
    if (paths.problem) return paths;
    request.given = { ...request.given, files: paths, file: paths[0] };
    delete request.files;
    persistState();
  };

  // `request.state` is set on an action that waits for a job: it is repeated with the state of its first attempt.
  const sendRequest = async (request) => {
    if (request.action && !request.bare) await extension.before?.();
    if (request.files) return (await uploadFiles(request)) ?? sendRequest(request);
    const { id, action, given, changed, arrived, bare } = request;
    const repeatFields = request.state ? { state: request.state, bare: true, tab: `${kgner.tabId}/${id}` } : {};
    return postPageRequest({ id, action, given, changed, arrived, bare, ...repeatFields });
  };

  // Rejected text stays in its control, to be corrected. Any other control reverts to the state.
  const resolveDrafts = (request, response) => {
    for (const [key, value] of Object.entries(request.drafts ?? {})) {
      const isSuperseded = drafts[key]?.value !== value || requests.some((laterRequest) => key in (laterRequest.drafts ?? {}));
      if (isSuperseded) continue;
      if (response.refused && drafts[key].isText) Object.assign(drafts[key], { sent: false, refusedOver: controls.findByKey(key)?.defaultValue });
      else delete drafts[key];
    }
  };

  const renderParts = (response) => {
    for (const slot of element.querySelectorAll("[data-part]")) {
      const html = response.parts[slot.dataset.part] ?? "";
      if (htmlByPart[slot.dataset.part] !== html) controls.replaceHtml(slot, (htmlByPart[slot.dataset.part] = html));
    }
    extension.drawn?.(response);
    messages.positionAll();
    clearTimeout(pollTimer);
    // A job that is not polled is cancelled, so polling continues while another page is displayed.
    if (response.poll) pollTimer = setTimeout(() => (response.waiting || kgner.getCurrentPageName() === name) && refresh(), response.poll);
  };

  const applyResponse = (request, response) => {
    requests.shift();
    if (!response.again || !request.state) Object.assign(state, response.state);
    if (response.again) requests.push(Object.assign(request, { state: request.state ?? structuredClone(state), changed: {}, arrived: {} }));
    else resolveDrafts(request, response);
    persistState();
    if (response.remembered && !request.background) kgner.accessStorage("localStorage", storageKey, response.remembered);
    if ("reviews" in response) document.documentElement.dataset.role = response.reviews ? "reviewer" : "annotator";
    if (response.parts) renderParts(response);
    controls.syncValues();
    if (response.parts && (!response.problem || response.refused)) messages.clear("rendering");
    if (response.problem) messages.show(response.refused ? "action" : "rendering", [response.problem], true, request.cause);
    else if (response.notes?.length) messages.show("action", response.notes, false, request.cause);
    if (response.download) {
      const href = `gradio_api/file=${response.download.path.split(/[\\/]/).map(encodeURIComponent).join("/")}`;
      kgner.createElement("a", { href, download: response.download.name }).click();
    }
    if (response.again) return;
    if (request.state) refresh();
    if (response.go) kgner.navigateTo(response.go.page, response.go.state);
  };

  const updateBusyState = () => (element.ariaBusy = String(requests.some((request) => !request.background)));
  const queue = kgner.createRetryQueue(requests, {
    send: (request) => sendRequest(request).catch((error) => (reportError(error), {})),
    onUnreachable: ({ problem }) => messages.show("network", [problem], true),
    async onResponse(request, response) {
      messages.clear("network");
      // Replacing a control during a click or an IME composition would lose that input.
      if (response.parts || response.problem) await Promise.all([input.pointerRelease, input.compositionEnd]);
      try {
        applyResponse(request, response);
      } catch (error) {
        reportError(error);
      }
      updateBusyState();
      if (response.again) return;
      resolvers.get(request)?.(response);
      resolvers.delete(request);
    },
  });

  const enqueueRequest = (request) => {
    if (!request.background) Promise.resolve(input.pointerRelease).then(() => messages.clear("action"));
    requests.push(Object.assign(request, { id: request.action ? kgner.createRandomId() : "" }));
    persistState();
    updateBusyState();
    const response = new Promise((resolve) => resolvers.set(request, resolve));
    queue.flush();
    return response;
  };
  const refresh = () => requests.slice(1).some((request) => !request.bare && !request.state) || enqueueRequest({ background: true });

  // Enqueues a request on behalf of `control`, unless the last pending one from a control is identical.
  const submitFromControl = (control, request, fields = []) => {
    const getSignature = ({ action, given, changed, files }) => JSON.stringify([action, given, changed, files?.length]);
    const lastRequest = requests.findLast(({ cause }) => cause);
    if (lastRequest && !request.files && getSignature(lastRequest) === getSignature(request)) return;
    if (request.action && extension.allows?.(request, control) === false) {
      for (const field of fields) delete drafts[controls.getKey(field)];
      return controls.syncValues();
    }
    hasUserInput = true;
    const draftKeys = fields.map(controls.getKey).filter((key) => key in drafts);
    for (const key of draftKeys) drafts[key].sent = true;
    return enqueueRequest({ ...request, cause: controls.getKey(control), drafts: Object.fromEntries(draftKeys.map((key) => [key, drafts[key].value])) });
  };
  const showMessage = (lines, isError, control) => messages.show("action", lines, isError, control && controls.getKey(control));
  const input = kgner.bindInputEvents(element, { controls, drafts, persistState, submitFromControl, showMessage });

  const page = (kgner.pages[name] = {
    state,
    element,
    refresh,
    commit: input.commitField,
    open: (arrived) => enqueueRequest({ arrived }),
    // Bypasses the queue and renders nothing. An `id` makes the action idempotent.
    send: (action, given = {}, id = "") => postPageRequest({ action, given, bare: true, id }),
    showMessage,
  });
  extension = kgner.extensions[name]?.(page) ?? {};
  addEventListener("beforeunload", (event) => hasUserInput && !isPersisted() && event.preventDefault());
  if (kgner.getCurrentPageName() === name) kgner.openCurrentPage();
  else queue.flush();
};
