// Moves the editor through its queue of sentence ids, and prefetches sentences and suggestions.
kgner.createEditorQueue = (state, editor) => {
  const PREFETCH_COUNT = 3;
  const SUGGESTION_TIMEOUT = 5000; // milliseconds
  const RETRY_DELAY = 1500;
  let isPrefetching = false;
  let isPrefetchRequested = false;

  const waitWithTimeout = (promise) => Promise.race([promise, new Promise((resolve) => setTimeout(resolve, SUGGESTION_TIMEOUT))]);
  const getIds = (from, to) => state.ids.slice(state.index + from, state.index + to);

  // The displayed sentence gets its suggestions first.
  const prefetch = async () => {
    isPrefetchRequested = true;
    if (isPrefetching) return;
    isPrefetching = true;
    while (isPrefetchRequested && state.config) {
      isPrefetchRequested = false;
      const { store } = state;
      const steps = [() => store.fetchSentences(getIds(0, 2 * PREFETCH_COUNT)), () => store.fetchSuggestions(getIds(0, 1)), () => isPrefetchRequested || store.fetchSuggestions(getIds(1, PREFETCH_COUNT))];
      for (const step of steps) if (await step()) editor.render();
    }
    isPrefetching = false;
  };

  const fetchIds = async () => (await state.store.sendRequest("queue", {}, true))?.split(",").filter(Boolean).map(Number);
  const appendAssignedIds = async () => {
    const { store } = state;
    const ids = (await fetchIds()) ?? [];
    if (store === state.store) state.ids.push(...ids.filter((id) => !state.ids.includes(id)));
  };
  const loadArticle = async (store, sentence) => {
    const article = await store.fetchArticle(sentence);
    if (store !== state.store || article?.id !== state.sentence?.document) return;
    state.article = article;
    editor.render();
  };

  const showIndex = async (index) => {
    const { store, config } = state;
    if (config.getsAssignments && index >= state.ids.length) await Promise.resolve(editor.outbox.flush()).then(appendAssignedIds);
    state.index = Math.max(0, Math.min(index, state.ids.length));
    const id = state.ids[state.index];
    const cached = store.get(id);
    if (state.sentence && cached !== state.sentence) Object.assign(state.sentence, { isFrozen: false, readAt: 0 });
    if (id && !cached) await store.fetchSentences(getIds(0, PREFETCH_COUNT));
    else if (cached && cached !== state.sentence && state.hasCorrections) await waitWithTimeout(Promise.resolve(editor.outbox.flush()).then(() => store.fetchSentences([id])));
    if (id && !store.get(id)) setTimeout(() => editor.enqueue(() => state.config && !state.sentence && showIndex(state.index)), RETRY_DELAY);
    if (store.get(id) !== state.sentence) {
      Object.assign(state, { selection: null, hasCorrections: false });
      editor.closePanel();
    }
    state.sentence = store.get(id) ?? null;
    kgner.accessStorage("sessionStorage", "sentence", { queue: String([config.where.id, config.queueKey]), id: state.sentence?.id });
    editor.render();
    prefetch();
    if (state.sentence?.inArticle) loadArticle(store, state.sentence);
  };

  return {
    showIndex,
    showSentence(id) {
      if (!state.ids.includes(id)) state.ids.splice(state.index, 0, id);
      return showIndex(state.ids.indexOf(id));
    },
    waitForSuggestions: () => waitWithTimeout(state.store.fetchSuggestions([state.sentence.id])),
    prefetchAfterSave() {
      const isRunningOut = state.config?.getsAssignments && state.ids.length - state.index <= PREFETCH_COUNT + 1;
      if (isRunningOut) appendAssignedIds().then(() => editor.enqueue(() => state.config && (state.sentence ? void prefetch() : showIndex(state.index))));
      prefetch();
    },
    async reload(hasNewIds) {
      const { config } = state;
      if (hasNewIds) {
        const ids = await fetchIds();
        if (!ids) {
          state.config = { ...config, queueKey: [...config.queueKey, "failed"] }; // so that the next refresh retries
          editor.scheduleRefresh();
        }
        const saved = kgner.accessStorage("sessionStorage", "sentence");
        const startId = saved?.queue === String([config.where.id, config.queueKey]) ? saved.id : config.firstSentenceId;
        state.ids = ids ?? state.ids;
        state.index = Math.max(state.ids.indexOf(startId), 0);
      }
      await state.store.fetchSentences(getIds(0, PREFETCH_COUNT));
      await showIndex(state.index);
    },
  };
};
