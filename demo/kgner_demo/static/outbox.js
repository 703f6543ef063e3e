// The annotation edits that the server has not confirmed. Each stays in localStorage until then, so that a reload or a
// closed tab loses none. An edit is a change from `before` to `after`, which the server merges with its own version.
// onChange(edit, record) is called when an edit is confirmed or rejected, and without arguments when sending stops.
kgner.createOutbox = (page, onChange) => {
  const TYPING_DEBOUNCE_MS = 500;
  const KEY_PREFIX = `kgner.edit.${encodeURIComponent(kgner.user ?? "")}/`;

  const tryLocalStorage = (operation) => {
    try {
      return operation(localStorage);
    } catch {
      return undefined; // storage is disabled or full
    }
  };
  const storedKeys = tryLocalStorage((storage) => Object.keys(storage).filter((key) => key.startsWith(KEY_PREFIX))) ?? [];
  const edits = storedKeys.map((key) => ({ ...JSON.parse(localStorage[key]), isPersisted: true, isSent: true })).sort((a, b) => a.time - b.time);

  const persistEdit = (edit) => {
    const { where, id, text, before, after, edit: editId, time, insist } = edit;
    const json = JSON.stringify({ where, id, text, before, after, edit: editId, time, insist });
    edit.isPersisted = tryLocalStorage((storage) => (storage.setItem(KEY_PREFIX + editId, json), true));
  };
  const removeEdit = (edit) => {
    if (edits.includes(edit)) edits.splice(edits.indexOf(edit), 1);
    tryLocalStorage((storage) => storage.removeItem(KEY_PREFIX + edit.edit));
  };
  const isInProject = (edit, where) => ["key", "id", "mine"].every((name) => edit.where[name] === where?.[name]);
  const getPendingEdits = (where, sentenceId) => edits.filter((edit) => isInProject(edit, where) && (sentenceId ?? edit.id) === edit.id && !edit.problem);
  // A conflict blocks the edits of its own sentence only.
  const isReady = (edit) => !edit.problem && !getPendingEdits(edit.where, edit.id).some((other) => other.theirs);

  const queue = kgner.createRetryQueue(edits, {
    isReady,
    send: (edit) => page.send("save", Object.assign(edit, { isSent: true })),
    onResponse(edit, { problem, result }) {
      if (problem) edit.problem = problem;
      else if (result.theirs) edit.theirs = result.theirs;
      else removeEdit(edit);
      onChange(edit, edits.includes(edit) ? null : result);
    },
    onStop: () => onChange(),
  });
  if (edits.length) queue.flush();

  // Another tab has delivered or discarded an edit.
  addEventListener("storage", ({ key, newValue }) => {
    const removedEdit = newValue === null && edits.find((edit) => KEY_PREFIX + edit.edit === key);
    if (!removedEdit) return;
    removeEdit(removedEdit);
    onChange(removedEdit);
  });
  addEventListener("beforeunload", (event) => edits.some((edit) => !edit.isPersisted) && event.preventDefault());

  return {
    getPendingEdits,
    isInProject,
    // Consecutive keystrokes are merged into one edit until typing pauses.
    add(where, { id, text }, before, after, isTyping) {
      const lastEdit = edits.at(-1);
      const time = Math.max(Date.now(), (lastEdit?.time ?? 0) + 1);
      const continuesLastEdit = isTyping && lastEdit?.isTyping && !lastEdit.isSent && lastEdit === getPendingEdits(where, id).at(-1);
      if (continuesLastEdit) lastEdit.after = after;
      else edits.push({ where, id, text, before, after, edit: kgner.createRandomId(), time, isTyping });
      persistEdit(edits.at(-1));
      if (isTyping) queue.scheduleFlush(TYPING_DEBOUNCE_MS);
      else queue.flush();
    },
    flush: () => (edits.some(isReady) && !queue.isOffline ? queue.flush() : undefined),
    getRejectedEdits: () => edits.filter((edit) => edit.problem),
    getStatus: () => (queue.isOffline && edits.length ? "unsaved" : edits.some((edit) => edit.problem || edit.theirs) ? "attention" : edits.length ? "saving" : "saved"),
    discard: (discardedEdits) => discardedEdits.forEach(removeEdit),
    retry(retriedEdits, insist) {
      for (const edit of retriedEdits) persistEdit(Object.assign(edit, { problem: null, theirs: null, insist }));
      queue.flush();
    },
  };
};
