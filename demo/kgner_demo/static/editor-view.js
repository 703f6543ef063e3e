// Renders the editor's state into the markup of render/editor.py.
kgner.createEditorView = (root, { getLabel, getText, isSameSpan }, pointerHandlers) => {
  const { createElement } = kgner;
  const words = JSON.parse(root.dataset.words);
  const getPart = (name) => root.querySelector(`.${name}`);
  const readOnlyViews = kgner.createReadOnlyViews(words, getLabel);
  const sentenceView = kgner.createSentenceView(getPart("sentence"), pointerHandlers);
  const renderedKeys = {};
  const lastRendered = {};
  // A part is rebuilt only when its inputs change, so that a click on it is not lost.
  const updatePart = (name, inputs, createNodes) => {
    const key = JSON.stringify(inputs);
    if (renderedKeys[name] !== key) getPart(name).replaceChildren(...createNodes());
    renderedKeys[name] = key;
  };

  const renderToolbar = ({ config, sentence, index, ids, store: { history }, status, emptyMessageKeys }) => {
    const disabled = { previous: index <= 0, next: index >= ids.length - 1, undo: !history.undo.length, redo: !history.redo.length, accept: !config.labels.length };
    for (const [command, isDisabled] of Object.entries(disabled)) root.querySelector(`[data-command=${command}]`).disabled = isDisabled;
    getPart("save-status").textContent = words[status];
    getPart("save-status").dataset.status = status;
    getPart("position").textContent = `${Math.min(index + 1, ids.length).toLocaleString("en")} / ${ids.length.toLocaleString("en")}`;
    getPart("workspace").hidden = !sentence;
    getPart("usage").hidden = !config.labels.length || Object.keys(sentence?.others ?? {}).length > 0; // Enter accepts no candidates
    Object.assign(getPart("empty-queue"), { hidden: Boolean(sentence), textContent: emptyMessageKeys.map((key) => words[key]).find(Boolean) });
    root.dataset.sentence = sentence?.id ?? "";
    const stateName = sentence && (sentence.disputed && sentence.answer.status === "todo" ? "disputed" : sentence.answer.status);
    const badges = sentence ? [`#${sentence.id}`, sentence.externalId && `id ${sentence.externalId}`, words[stateName], sentence.answer.flagged && words.flagged].filter(Boolean) : [];
    updatePart("badges", badges, () => badges.map((badge) => createElement("span", { className: "badge" }, badge)));
  };

  const renderSaveErrors = ({ sentence, theirs, rejectedEdits }) => {
    getPart("conflict").hidden = !theirs;
    getPart("theirs").textContent = theirs ? words.stored + readOnlyViews.summarizeAnnotation(sentence.text, theirs) : "";
    getPart("rejected-edits").hidden = !rejectedEdits.length;
    const renderEdit = ({ edit, text, after, problem, where }) =>
      createElement(
        "div",
        {},
        createElement("p", { className: "notice problem", role: "alert" }, words.refused, problem),
        createElement("p", { lang: "zh" }, `${where.key} · ${text.slice(0, 80)} · `, after.spans.map(({ start, end }) => [...text].slice(start, end).join("")).join("、"), after.note && ` · ${after.note}`),
        createElement("p", { className: "controls" }, readOnlyViews.renderButton(words.retry, "retry", edit), readOnlyViews.renderButton(words.discard, "discard", edit)),
      );
    updatePart("rejected-edits", rejectedEdits.map(({ edit }) => edit), () => rejectedEdits.map(renderEdit));
  };

  const renderPalette = ({ config: { labels, isReviewer } }) => {
    const renderButton = ({ id, name, colour, hotkey, guideline }) =>
      createElement("button", { className: "swatch", title: guideline, style: `--label:${colour}`, dataset: { command: "label", value: id } }, name, hotkey && createElement("kbd", {}, hotkey));
    updatePart("palette", labels, () => (labels.length ? labels.map(renderButton) : [createElement("p", { className: "notice" }, isReviewer ? words.no_labels : words.no_labels_annotator)]));
  };

  const renderItems = ({ sentence, items, active, config }) => {
    const renderRow = (item, remark, keysByCommand) => {
      const buttons = Object.entries(keysByCommand).map(([command, key]) =>
        createElement("button", { className: "link", title: key, dataset: { command } }, words[command], item === active && key && createElement("kbd", {}, key)),
      );
      const { name, colour } = getLabel(item.label);
      const cells = [createElement("b", { lang: "zh" }, getText(item)), createElement("span", { className: "swatch", style: `--label:${colour}` }, name), createElement("span", { className: "hint" }, remark)];
      return Object.assign(createElement("li", { className: item === active ? "active" : "" }, ...cells, ...buttons), { item });
    };
    const renderItem = (item) => {
      if (item.origin) return renderRow(item, words[item.origin], { everywhere: "⇧A", ...(config.isReviewer && { teach: "⇧K" }), remove: "Del" });
      if (item.isDismissed) return renderRow(item, `${item.annotators.join(", ")} · ${words.rejected}`, { take: "Space" });
      if (item.annotators) return renderRow(item, item.annotators.join(", "), { take: "Space", remove: "Del" });
      if (item.score === null) return renderRow(item, words.repeated, { take: "Space", remove: "Del" });
      return renderRow(item, `${words.suggested} ${item.score.toFixed(2)}`, { take: "Space", ...(config.suggestionKey[0] && { evidence: "⇧E" }), remove: "Del" });
    };
    const alternatives = sentence.alternatives.filter((item) => !sentence.answer.spans.some((span) => isSameSpan(span, item)));
    const renderAlternative = (item) => renderRow(item, item.occurrence_count ? words.elsewhere + item.occurrence_count : `${item.model} ${item.score.toFixed(2)}`, { take: "" });
    updatePart("items", [sentence.id, items, active, alternatives, config.labels, config.suggestionKey], () => [...items.map(renderItem), ...alternatives.map(renderAlternative)]);
    for (const node of root.closest(".sheet").querySelectorAll(".guide li")) node.classList.toggle("active", Number(node.dataset.label) === active?.label);
  };

  const renderArticle = ({ sentence, article, getAnnotation, config }) => {
    getPart("article").classList.toggle("long", sentence.inArticle);
    const labels = JSON.stringify(config.labels);
    if (lastRendered.article === article && lastRendered.sentence === sentence && lastRendered.labels === labels) return;
    Object.assign(lastRendered, { article, labels });
    const [before, after] = article ? readOnlyViews.renderArticle(article, sentence.id, getAnnotation) : [[], []];
    getPart("before").replaceChildren(...before);
    getPart("after").replaceChildren(...after);
    const { offsetTop, offsetHeight } = getPart("sentence");
    getPart("article").scrollTop = offsetTop - Math.max(getPart("article").clientHeight - offsetHeight, 0) / 2;
  };

  return {
    words,
    getPart,
    stepOffset: sentenceView.stepOffset,
    showVersions: (text, versions) => getPart("panel").replaceChildren(...readOnlyViews.renderVersions(text, versions)),
    // Explains why Enter did not finish the sentence, and offers `command` as an explicit alternative.
    showAcceptNotice(messageKey, command) {
      const button = command && readOnlyViews.renderButton(words[command], command, "");
      getPart("panel").replaceChildren(createElement("p", { className: "accept-blocked", role: "alert" }, words[messageKey], " ", button));
    },
    render(viewState) {
      const { sentence, items, active, selection, config } = viewState;
      renderToolbar(viewState);
      renderSaveErrors(viewState);
      renderPalette(viewState);
      if (!sentence) return;
      sentenceView.render(sentence.text, items, active, active ? null : selection, getLabel);
      renderArticle(viewState);
      updatePart("answers", [sentence.id, sentence.others, config.labels], () => readOnlyViews.renderOtherAnnotations(sentence));
      renderItems(viewState);
      const note = getPart("note");
      if (document.activeElement !== note || lastRendered.sentence !== sentence) Object.assign(note, { value: sentence.answer.note, hidden: !sentence.answer.note });
      lastRendered.sentence = sentence;
    },
  };
};
