// Derives the spans that the editor displays from its state: annotations, suggestions and the annotators' candidates.
kgner.createSpanModel = (state) => {
  const overlaps = (a, b) => a.start < b.end && b.start < a.end;
  const isSameRange = (a, b) => a.start === b.start && a.end === b.end;
  const isSameSpan = (a, b) => isSameRange(a, b) && a.label === b.label;
  const contains = (a, b) => a.start <= b.start && b.end <= a.end;
  const conflictsWith = (a, b) => overlaps(a, b) && (!state.config.nested || isSameRange(a, b) || !(contains(a, b) || contains(b, a)));
  const isDismissed = (range, annotation = state.sentence.answer) => annotation.dismissed.some(([start, end]) => isSameRange(range, { start, end }));
  const isUnclaimed = (range) => !state.sentence.answer.spans.some((span) => conflictsWith(span, range));
  const usesSuggestions = () => ![state.sentence.answer, ...Object.values(state.sentence.others)].some(({ status }) => status === "done");

  const listSuggestions = () => (usesSuggestions() ? state.sentence.found.filter((span) => isUnclaimed(span) && !isDismissed(span)) : []);
  // The annotators' spans that the reviewer's annotation lacks. Enter accepts none of them.
  const listCandidates = () => {
    const candidates = new Map();
    for (const [annotator, { status, spans }] of Object.entries(state.sentence.others)) {
      for (const { start, end, label } of status === "done" ? spans : []) {
        const key = String([start, end, label]);
        candidates.set(key, { start, end, label, annotators: [...(candidates.get(key)?.annotators ?? []), annotator], isDismissed: isDismissed({ start, end }) });
      }
    }
    return [...candidates.values()].filter((candidate) => !state.sentence.answer.spans.some((span) => isSameSpan(span, candidate)));
  };
  // Candidates where several annotators marked an entity and the reviewer has neither accepted nor rejected it.
  const listUndecided = () => {
    const candidates = state.sentence.answer.status === "done" ? [] : listCandidates().filter(isUnclaimed);
    const countAnnotators = (range) => new Set(candidates.filter((other) => overlaps(other, range)).flatMap((other) => other.annotators)).size;
    return candidates.filter((candidate) => !candidate.isDismissed && countAnnotators(candidate) > 1);
  };
  const listItems = () => [...state.sentence.answer.spans, ...listSuggestions(), ...listCandidates()].sort((a, b) => a.start - b.start || b.end - a.end);

  return {
    ...{ overlaps, isSameRange, isSameSpan, conflictsWith, isDismissed, listSuggestions, listUndecided, listItems },
    isAwaitingModel: () => !state.sentence.isCurrent && !state.sentence.isFrozen && usesSuggestions(),
    findActive: (items = listItems(), { selection } = state) => selection && items.find((item) => isSameRange(item, selection) && (selection.label ?? item.label) === item.label),
    getText: ({ start, end }) => [...state.sentence.text].slice(start, end).join(""),
    getLabel: (id) => state.config.labels.find((label) => label.id === id) ?? state.config.removedLabels[id] ?? { id, name: "…", colour: "#888888" },
  };
};
