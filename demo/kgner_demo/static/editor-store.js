// The editor's cache of a project's sentences, with the undo history. Edits are applied optimistically.
kgner.createSentenceStore = (where, page, outbox) => {
  const sentencesById = new Map();
  const articles = new Map();
  const history = { undo: [], redo: [] };
  let clock = 0;
  let invalidatedAt = 0; // on `clock`; a reply to an earlier request may be stale

  const isEqual = (a, b) => JSON.stringify(a) === JSON.stringify(b);
  const getSpanKey = ({ start, end, label }) => [start, end, label];
  // Returns `answer` with the difference between the annotations `from` and `to` applied.
  const applyDiff = (answer, from, to) => {
    const mergeList = (name, getKey) => {
      const isAbsentFrom = (version) => (item) => !version[name].some((other) => isEqual(getKey(item), getKey(other)));
      const retainedItems = answer[name].filter((item) => isAbsentFrom(from)(item) || !isAbsentFrom(to)(item));
      return [...retainedItems, ...to[name].filter(isAbsentFrom(from)).filter(isAbsentFrom(answer))];
    };
    const scalarEntries = ["status", "flagged", "note"].map((name) => [name, from[name] === to[name] ? answer[name] : to[name]]);
    return { ...Object.fromEntries(scalarEntries), spans: mergeList("spans", getSpanKey), dismissed: mergeList("dismissed", (pair) => pair) };
  };

  const sendRequest = async (action, args, isSilentOffline) => {
    const reply = await page.send(action, { where, ...args });
    if (reply.problem && !(isSilentOffline && reply.unreached)) page.showMessage([reply.problem], true);
    return reply.result;
  };

  const applyUnsavedEdits = ({ id, answer }) => outbox.getPendingEdits(where, id).reduce((annotation, edit) => applyDiff(annotation, edit.before, edit.after), answer);
  const loadSentences = async (action, ids) => {
    const requestedAt = (clock += 1);
    const records = (ids.length && (await sendRequest(action, { ids }, true))) || [];
    for (const record of records) {
      const cached = sentencesById.get(record.id) ?? { changedAt: 0, readAt: 0 };
      const { found, isCurrent } = cached.isFrozen || cached.readAt > requestedAt ? cached : record;
      const answer = cached.changedAt > requestedAt ? cached.answer : applyUnsavedEdits(record);
      sentencesById.set(record.id, Object.assign(cached, record, { answer, found, isCurrent, readAt: Math.max(requestedAt, cached.readAt) }));
    }
    return records.length > 0;
  };

  const saveAnnotation = (sentence, after, isTyping) => {
    after.spans.sort((a, b) => a.start - b.start || a.end - b.end || a.label - b.label);
    if (isEqual(after, sentence.answer)) return false;
    outbox.add(where, sentence, sentence.answer, after, isTyping);
    Object.assign(sentence, { answer: after, changedAt: (clock += 1) });
    return true;
  };

  const store = {
    where,
    sendRequest,
    history,
    get: (id) => sentencesById.get(id),
    isFresh: (id) => sentencesById.get(id)?.readAt > invalidatedAt,
    fetchSentences: (ids) => loadSentences("sentences", ids.filter((id) => !store.isFresh(id))),
    fetchSuggestions: (ids) => loadSentences("suggest", ids.filter((id) => sentencesById.get(id)?.isCurrent === false && sentencesById.get(id).answer.status !== "done" && !sentencesById.get(id).isFrozen)),
    invalidate(includeArticles) {
      invalidatedAt = clock += 1;
      if (includeArticles) articles.clear();
    },
    async fetchArticle({ id, document }) {
      if (!articles.has(document)) articles.set(document, sendRequest("article", { id }, true));
      return (await articles.get(document)) ?? void articles.delete(document);
    },

    // Handles the reply to `edit`. `record` is the sentence's current state, or absent if the edit was rejected.
    applySaveResponse(edit, record) {
      const sentence = sentencesById.get(edit.id);
      if (sentence && record) Object.assign(sentence, record, { answer: applyUnsavedEdits(record), changedAt: (clock += 1) });
      if (!record || !isEqual([edit.before.spans, edit.before.dismissed], [edit.after.spans, edit.after.dismissed])) store.invalidate();
    },

    editAnnotation(sentence, change, isTyping) {
      const [before, after] = [sentence.answer, structuredClone(sentence.answer)];
      change(after);
      if (!saveAnnotation(sentence, after, isTyping)) return;
      const last = history.undo.at(-1);
      if (isTyping && last?.isTyping && last.id === sentence.id) last.after = after;
      else history.undo.push({ id: sentence.id, before, after, isTyping });
      history.redo = [];
    },

    async labelAll(string, label, leave) {
      await outbox.flush();
      const places = await sendRequest("label_all", { string, label, leave });
      if (places?.length) history.undo.push({ string, label, leave, places });
      history.redo = [];
      store.invalidate(true);
    },

    // `direction` is "undo" or "redo". `resolveLabelId` follows label merges. Returns the sentence that changed.
    async stepHistory(direction, resolveLabelId) {
      const oppositeDirection = direction === "undo" ? "redo" : "undo";
      const entry = history[direction].pop();
      if (!entry) return undefined;
      if (entry.places) {
        await outbox.flush();
        const result = await sendRequest(direction === "undo" ? "undo_all" : "label_all", entry);
        history[result ? oppositeDirection : direction].push(Array.isArray(result) ? { ...entry, places: result } : entry);
        return void store.invalidate(true);
      }
      const resolveLabels = (answer) => ({ ...answer, spans: answer.spans.map((span) => ({ ...span, label: resolveLabelId(span.label) })) });
      const [from, to] = direction === "undo" ? [entry.after, entry.before] : [entry.before, entry.after];
      const sentence = sentencesById.get(entry.id);
      saveAnnotation(sentence, applyDiff(resolveLabels(sentence.answer), resolveLabels(from), resolveLabels(to)));
      history[oppositeDirection].push(entry);
      return sentence;
    },
  };
  return store;
};
