// The annotation editor: owns the state, and connects input events, commands, the queue and the view.
kgner.createEditor = (slot, page) => {
  const REFRESH_DELAY = 600; // milliseconds
  const state = {
    ...{ config: null, store: null, ids: [], index: 0, sentence: null, article: null, versions: null },
    selection: null, // a range; it activates the item that has the same offsets
    bulkPreview: null, // the string and label of the open "Label all" preview
    hasCorrections: false, // the next sentence's suggestions must then be fetched again
  };
  const spanModel = kgner.createSpanModel(state);
  let root, refreshTimer;
  let taskChain = Promise.resolve(); // tasks run in input order, also while a sentence loads
  let pendingCommandCount = 0;

  const listEmptyMessageKeys = () => {
    const { queueKey: [order, filter], getsAssignments, isPaused } = state.config;
    if (isPaused && getsAssignments) return ["paused"];
    if (getsAssignments) return [state.ids.some((id) => state.store.get(id)?.answer.status === "todo") ? "ended_own" : "empty_own"];
    return state.ids.length ? ["ended"] : [`empty_${filter}`, `empty_${order}`, "empty"];
  };

  const editor = {
    spanModel,
    view: null,
    enqueue: (task) => (taskChain = taskChain.then(task).then(editor.render).catch(reportError)),
    findConflict: () => state.sentence && outbox.getPendingEdits(state.store.where, state.sentence.id).find((edit) => edit.theirs),
    showFirstConflict() {
      const conflict = outbox.getPendingEdits(state.store.where).find((edit) => edit.theirs);
      return conflict && !editor.findConflict() ? editor.queue.showSentence(conflict.id) : undefined;
    },
    closePanel() {
      state.bulkPreview = state.versions = null;
      editor.view.getPart("panel").replaceChildren();
    },
    scheduleRefresh() {
      clearTimeout(refreshTimer);
      refreshTimer = setTimeout(page.refresh, REFRESH_DELAY);
    },
    render() {
      const { config, store, sentence, article } = state;
      if (!config || !root?.isConnected) return;
      const items = sentence ? spanModel.listItems() : [];
      const saveStatus = pendingCommandCount && outbox.getStatus() === "saved" ? "saving" : outbox.getStatus();
      editor.view.render({
        ...{ ...state, items, active: spanModel.findActive(items), theirs: editor.findConflict()?.theirs, rejectedEdits: outbox.getRejectedEdits() },
        status: saveStatus === "saved" && sentence && spanModel.isAwaitingModel() ? "suggesting" : saveStatus,
        emptyMessageKeys: listEmptyMessageKeys(),
        article: article?.id === sentence?.document ? article : null,
        getAnnotation: (record) => (store.get(record.id)?.changedAt || store.isFresh(record.id) ? store.get(record.id) : record).answer,
      });
    },
  };
  const outbox = kgner.createOutbox(page, (edit, record) => {
    if (edit && outbox.isInProject(edit, state.store?.where)) {
      state.store.applySaveResponse(edit, record);
      if (edit.theirs) editor.enqueue(editor.showFirstConflict);
      editor.queue.prefetchAfterSave();
    }
    if (edit) editor.scheduleRefresh();
    editor.render();
  });
  Object.assign(editor, { outbox, queue: kgner.createEditorQueue(state, editor) });
  const executeCommand = kgner.createEditorCommands(state, editor);
  const runCommand = (name, value) => {
    pendingCommandCount += 1;
    editor.enqueue(() => {
      pendingCommandCount -= 1;
      return executeCommand(name, value);
    });
  };
  const select = (range) => editor.enqueue(() => (state.selection = range));
  const focusSentence = () => editor.view.getPart("sentence").focus({ preventScroll: true });

  document.addEventListener("keydown", (event) => {
    const { target, key } = event;
    if (kgner.getCurrentPageName() !== "annotate" || !state.config || !root?.isConnected || event.altKey) return;
    const isComposing = event.isComposing || event.keyCode === 229;
    if (target === editor.view.getPart("note") && !isComposing && (key === "Escape" || (key === "Enter" && !event.shiftKey))) {
      event.preventDefault();
      return focusSentence();
    }
    if (target.matches("input:not([type=checkbox], [type=file]), select, textarea")) return;
    if (target.matches("button, summary, a, input") && (key === "Enter" || key === " ")) return;
    const command = kgner.getCommandForKey(event, state.config.labels);
    if (!command) return;
    event.preventDefault();
    runCommand(...command);
  });
  slot.addEventListener("click", ({ target, detail: clickCount }) => {
    const { command, value } = target.closest("[data-command]")?.dataset ?? {};
    const item = target.closest(".items li")?.item;
    if (clickCount > 1 && !["previous", "next", "undo", "redo"].includes(command)) return;
    if (item) select(item);
    if (command) runCommand(command, value ?? item);
    if (command || item) focusSentence();
  });
  slot.addEventListener("input", ({ target }) => {
    if (target !== editor.view.getPart("note") || !state.sentence) return;
    state.store.editAnnotation(state.sentence, (annotation) => (annotation.note = target.value), true);
    editor.render();
  });

  // A click on the active entity selects the entity that encloses it.
  const findItemAt = (offset) => {
    const items = spanModel.listItems().filter(({ start, end }) => start <= offset && offset < end);
    return items.at(Math.max(items.indexOf(spanModel.findActive(items)), 0) - 1);
  };
  const applyConfig = async (config) => {
    const hasChanged = (name) => JSON.stringify(config[name]) !== JSON.stringify(state.config?.[name]);
    const [isNewProject, isNewQueue, isNewRoot] = [hasChanged("where"), hasChanged("queueKey"), root !== slot.firstElementChild];
    const needsReload = isNewProject || isNewQueue || isNewRoot || hasChanged("labels") || hasChanged("suggestionKey");
    if (isNewProject) Object.assign(state, { store: kgner.createSentenceStore(config.where, page, outbox), ids: [], sentence: null, article: null });
    state.config = config;
    if (isNewRoot) {
      root = slot.firstElementChild;
      const resize = (item, range) => runCommand("resize", [item, range]);
      editor.view = kgner.createEditorView(root, spanModel, { findItemAt, findActive: spanModel.findActive, select, resize });
    }
    if (!needsReload) return;
    await outbox.flush();
    state.store.invalidate(true);
    if (state.sentence) state.sentence.isFrozen = false;
    await editor.queue.reload(isNewProject || isNewQueue);
    await editor.showFirstConflict();
    if (document.activeElement.matches("select, body, a, [data-set], [type=file]")) focusSentence();
  };

  return {
    configure: (config) => editor.enqueue(() => (config ? applyConfig(config) : (state.config = null))),
    flushEdits: outbox.flush,
  };
};
