// The editor's read-only views: the sentence's article, other annotators' annotations, and its version history.
kgner.createReadOnlyViews = (words, getLabel) => {
  const { createElement } = kgner;
  const renderButton = (caption, command, value, key) => createElement("button", { className: "link", dataset: { command, value } }, caption, key && createElement("kbd", {}, key));

  // Returns nodes for `characters` from `from` to `to`. A span that crosses an earlier one starts at that one's end.
  const renderSpans = (characters, spans, decorate, from = 0, to = characters.length) => {
    const nodes = [];
    const remainingSpans = spans.toSorted((a, b) => a.start - b.start || b.end - a.end);
    let offset = from;
    while (remainingSpans.length) {
      const span = remainingSpans.shift();
      const [start, end] = [Math.max(span.start, offset), Math.min(span.end, to)];
      const nestedCount = remainingSpans.findIndex((other) => other.end > end);
      const children = renderSpans(characters, remainingSpans.splice(0, nestedCount < 0 ? remainingSpans.length : nestedCount), decorate, start, end);
      const { name, colour } = getLabel(span.label);
      const mark = createElement("mark", { title: name, style: `--label:${colour}` }, ...children);
      nodes.push(characters.slice(offset, start).join(""), mark);
      decorate?.(mark, span);
      offset = end;
    }
    return [...nodes, characters.slice(offset, to).join("")];
  };

  const summarizeAnnotation = (text, { status, spans, note, flagged }) => {
    const entities = spans.map(({ start, end, label }) => `${[...text].slice(start, end).join("")} ${getLabel(label).name}`);
    return [words[status], ...entities, flagged && words.flagged, note].filter(Boolean).join(" · ");
  };

  return {
    summarizeAnnotation,
    renderButton,

    // Returns the nodes before the sentence `currentId`, and those after it.
    renderArticle({ text, sentences }, currentId, getAnnotation) {
      const characters = [...text];
      const [nodesBefore, nodesAfter] = [[], []];
      let nodes = nodesBefore;
      sentences.forEach((sentence, index) => {
        if (sentence.id === currentId) return void (nodes = nodesAfter);
        const { status, spans } = getAnnotation(sentence);
        const end = sentence.start + sentence.length;
        const node = createElement("span", { className: status, dataset: { command: "jump", value: sentence.id } }, ...renderSpans(characters.slice(sentence.start, end), spans));
        const next = sentences[index + 1];
        nodes.push(node, next && next.id !== currentId ? characters.slice(end, next.start).join("") : "");
      });
      return [nodesBefore, nodesAfter];
    },

    // One section for each annotator. A span that is missing from a finished annotation is highlighted.
    renderOtherAnnotations({ text, others }) {
      const finishedAnnotations = Object.values(others).filter(({ status }) => status === "done");
      const containsSpan = (span) => ({ spans }) => spans.some(({ start, end, label }) => start === span.start && end === span.end && label === span.label);
      const decorate = (mark, span) => {
        mark.append(createElement("small", {}, getLabel(span.label).name));
        mark.classList.toggle("differs", !finishedAnnotations.every(containsSpan(span)));
      };
      return Object.entries(others).map(([annotator, { status, flagged, spans, note }], index) => {
        const remark = [status !== "done" && words[status], flagged && words.flagged].filter(Boolean).join(" · ");
        const header = createElement("header", {}, createElement("b", {}, annotator), createElement("span", { className: "hint" }, remark), renderButton(words.adopt, "adopt", index, index < 9 && `⇧${index + 1}`));
        return createElement("section", {}, header, createElement("p", { lang: "zh" }, ...renderSpans([...text], spans, decorate)), note && createElement("p", { className: "hint" }, note));
      });
    },

    renderVersions(text, versions) {
      const rows = versions.map(({ time, author, person, answer }, index) => {
        const attribution = person && person !== author ? [author, person].filter(Boolean).join(" → ") : author && !person ? `${author} (${words.settled})` : author;
        const summary = createElement("span", { lang: "zh" }, summarizeAnnotation(text, answer));
        return createElement("li", {}, createElement("time", { className: "hint" }, kgner.formatLocalTime(time)), createElement("b", {}, attribution), summary, renderButton(words.restore, "restore", index));
      });
      return [createElement("h3", {}, words.versions), rows.length ? createElement("ul", { className: "notes changes" }, ...rows) : createElement("p", { className: "hint" }, words.no_versions)];
    },
  };
};

kgner.formatLocalTime = (seconds) => new Date(seconds * 1000).toLocaleString(kgner.language === "zh" ? "zh-CN" : "en-GB", { dateStyle: "short", timeStyle: "medium" });
