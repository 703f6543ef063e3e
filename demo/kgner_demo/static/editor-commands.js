// The editor's commands, by the names that keys.js and the `data-command` attributes use.
kgner.createEditorCommands = (state, editor) => {
  const { spanModel, queue, outbox } = editor;
  const { isSameRange, isSameSpan, conflictsWith, findActive, getLabel, getText } = spanModel;

  // After a correction the sentence's suggestions are frozen (`isFrozen`), unless the model has yet to make any.
  const applyCorrection = (change) => {
    const { sentence } = state;
    state.store.editAnnotation(sentence, change);
    state.hasCorrections = true;
    sentence.isFrozen = sentence.isCurrent || sentence.found.some(({ score }) => score !== null);
    if (editor.view.getPart("panel").querySelector(".accept-blocked")) editor.closePanel();
  };
  const dismissRange = (annotation, range) => {
    for (const span of [range, ...state.sentence.found.filter((suggestion) => conflictsWith(suggestion, range))]) {
      if (!spanModel.isDismissed(span, annotation)) annotation.dismissed.push([span.start, span.end]);
    }
  };
  const addSpan = ({ start, end }, label, origin, replaced) => {
    const range = { start, end };
    applyCorrection((annotation) => {
      const conflictedBefore = (span) => replaced?.origin && conflictsWith(span, replaced);
      const isKept = (span) => !(replaced && isSameSpan(span, replaced)) && (!conflictsWith(span, range) || conflictedBefore(span));
      annotation.spans = [...annotation.spans.filter(isKept), { start, end, label, origin }];
      const overridden = origin === "made" ? spanModel.listSuggestions().filter((suggestion) => conflictsWith(suggestion, range)) : [];
      for (const span of [...overridden, ...(replaced?.origin === "accepted" ? [replaced] : [])]) dismissRange(annotation, span);
    });
    state.selection = { start, end, label };
  };
  const resizeSelection = (start, end) => {
    if (start >= end) return;
    if (findActive()) addSpan({ start, end }, findActive().label, "made", findActive());
    else state.selection = { start, end, label: 0 }; // label 0: growing over an entity's range does not activate it
  };
  const finishSentence = (status) => {
    state.store.editAnnotation(state.sentence, (annotation) => {
      const accepted = status === "done" ? spanModel.listSuggestions().map(({ start, end, label }) => ({ start, end, label, origin: "accepted" })) : [];
      Object.assign(annotation, { status, spans: [...annotation.spans, ...accepted] });
    });
    return queue.showIndex(state.index + 1);
  };
  // Enter finishes a sentence only if that neither drops nor adds an entity that the user has not seen.
  const acceptSentence = async () => {
    if (!state.config.labels.length) return;
    const [undecided] = spanModel.listUndecided();
    if (undecided) {
      state.selection = undecided;
      return editor.view.showAcceptNotice("undecided");
    }
    if (spanModel.isAwaitingModel()) {
      const serializeSuggestions = () => String(spanModel.listSuggestions().map(({ start, end, label }) => [start, end, label]));
      const displayed = serializeSuggestions();
      await queue.waitForSuggestions();
      if (spanModel.isAwaitingModel()) return editor.view.showAcceptNotice("still_suggesting", "accept_now");
      if (serializeSuggestions() !== displayed) return editor.view.showAcceptNotice("new_suggestions");
    }
    return finishSentence("done");
  };

  const stepHistory = async (direction) => {
    const sentence = await state.store.stepHistory(direction, (id) => getLabel(id).id);
    await (sentence ? queue.showSentence(sentence.id) : queue.showIndex(state.index));
    editor.scheduleRefresh();
  };
  const callAfterSaving = async (action, parameters) => {
    await outbox.flush();
    const result = await state.store.sendRequest(action, parameters);
    editor.closePanel();
    return result;
  };
  const openPanel = async (action, parameters) => (editor.view.getPart("panel").innerHTML = (await callAfterSaving(action, parameters)) ?? "");
  const resolveConflict = (keepMine) => {
    const conflict = editor.findConflict();
    if (!conflict) return;
    const edits = outbox.getPendingEdits(state.store.where, state.sentence.id);
    if (keepMine) return outbox.retry(edits, true);
    state.sentence.answer = conflict.theirs;
    outbox.discard(edits);
    state.store.invalidate();
    return editor.showFirstConflict();
  };
  const findRejectedEdits = (editId) => outbox.getRejectedEdits().filter(({ edit }) => edit === editId);
  const stepOffset = (offset, direction) => editor.view.stepOffset(offset, direction);

  const queueCommands = {
    previous: () => queue.showIndex(state.index - 1),
    next: () => queue.showIndex(Math.min(state.index + 1, state.ids.length - 1)),
    jump: (id) => queue.showSentence(Number(id)),
    undo: () => stepHistory("undo"),
    redo: () => stepHistory("redo"),
    retry: (editId) => outbox.retry(findRejectedEdits(editId)),
    discard: (editId) => outbox.discard(findRejectedEdits(editId)),
  };
  const commands = {
    accept: () => (state.bulkPreview ? commands.confirm() : acceptSentence()),
    accept_now: () => finishSentence("done"),
    skip: () => finishSentence("skipped"),
    flag: () => state.store.editAnnotation(state.sentence, (annotation) => (annotation.flagged = !annotation.flagged)),
    note: () => Object.assign(editor.view.getPart("note"), { hidden: false }).focus(),
    label(labelId) {
      const item = findActive() ?? (state.selection && spanModel.listItems().find((span) => isSameRange(span, state.selection)));
      if (item && item.label === Number(labelId)) commands.take(item);
      else if (state.selection) addSpan(state.selection, Number(labelId), "made", item);
    },
    take: (item = findActive()) => item && !item.origin && addSpan(item, item.label, "accepted"),
    resize: ([item, range]) => addSpan(range, item.label, "made", item),
    remove(item = findActive()) {
      if (!item) return;
      applyCorrection((annotation) => {
        annotation.spans = annotation.spans.filter((span) => !isSameSpan(span, item));
        dismissRange(annotation, item);
      });
      state.selection = { start: item.start, end: item.end };
    },
    adopt(index) {
      const adopted = Object.values(state.sentence.others)[index];
      if (!adopted) return;
      const displayed = [...state.sentence.answer.spans, ...spanModel.listUndecided()];
      applyCorrection((annotation) => {
        for (const span of displayed) if (!adopted.spans.some((other) => isSameRange(other, span))) dismissRange(annotation, span);
        annotation.spans = structuredClone(adopted.spans);
      });
    },
    move(direction) {
      const { selection } = state;
      const start = !selection ? 0 : direction < 0 ? stepOffset(selection.start, -1) : Math.min(selection.end, stepOffset(Infinity, -1));
      state.selection = { start, end: stepOffset(start, 1) };
    },
    end: (direction) => (state.selection ? resizeSelection(state.selection.start, stepOffset(state.selection.end, direction)) : commands.move(direction)),
    start: (direction) => state.selection && resizeSelection(stepOffset(state.selection.start, direction), state.selection.end),
    entity(direction) {
      const [items, { selection }] = [spanModel.listItems(), state];
      const active = findActive(items);
      const index = active ? items.indexOf(active) : direction > 0 ? items.findLastIndex(({ start }) => selection && start < selection.start) : 0;
      state.selection = items.at((index + direction) % items.length) ?? selection;
    },
    escape: () => (editor.view.getPart("panel").firstChild ? editor.closePanel() : (state.selection = null)),
    evidence: () => state.selection && openPanel("evidence", { id: state.sentence.id, start: state.selection.start, end: state.selection.end }),
    async everywhere(item = findActive()) {
      if (!item) return;
      commands.take(item);
      const preview = { string: getText(item), label: item.label, name: getLabel(item.label).name };
      if (await openPanel("occurrences", preview)) state.bulkPreview = preview;
    },
    async confirm() {
      const excluded = [...editor.view.getPart("panel").querySelectorAll("[data-occurrence]:not(:checked)")].map((box) => JSON.parse(box.dataset.occurrence));
      if (state.bulkPreview) await state.store.labelAll(state.bulkPreview.string, state.bulkPreview.label, excluded);
      editor.closePanel();
      await queue.showIndex(state.index);
      editor.scheduleRefresh();
    },
    async teach(item = findActive()) {
      if (!item) return;
      commands.take(item);
      const fact = await callAfterSaving("add_fact", { id: state.sentence.id, string: getText(item), label: item.label });
      if (fact) editor.view.getPart("panel").replaceChildren(kgner.createElement("p", { className: "notice" }, editor.view.words.fact_added, fact));
      state.store.invalidate();
      await queue.showIndex(state.index);
      editor.scheduleRefresh();
    },
    async versions() {
      state.versions = await callAfterSaving("versions", { id: state.sentence.id });
      if (state.versions) editor.view.showVersions(state.sentence.text, state.versions);
    },
    restore(index) {
      applyCorrection((annotation) => Object.assign(annotation, structuredClone(state.versions[index].answer)));
      return commands.versions();
    },
    keep_mine: () => resolveConflict(true),
    keep_theirs: () => resolveConflict(false),
  };

  return (name, value) => state.config && (queueCommands[name] ?? (state.sentence && commands[name]))?.(value);
};
