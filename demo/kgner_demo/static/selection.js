// Renders a sentence as span element per grapheme, and converts pointer drags into code-point ranges.
kgner.createSentenceView = (container, { findItemAt, findActive, select, resize }) => {
  let units = [];
  let layoutKey = "";
  let drag = null;

  // A joined emoji is span unit, unless a label ends inside it.
  const updateLayout = (text, items) => {
    const boundaries = new Set(items.flatMap(({ start, end }) => [start, end]));
    const newUnits = [];
    let offset = 0;
    for (const { segment } of new Intl.Segmenter().segment(text)) {
      [...segment].forEach((char, index) => {
        if (!index || boundaries.has(offset)) newUnits.push({ start: offset, text: "" });
        Object.assign(newUnits.at(-1), { end: (offset += 1), text: newUnits.at(-1).text + char });
      });
    }
    const key = JSON.stringify(newUnits);
    if (key === layoutKey) return;
    [layoutKey, units] = [key, newUnits];
    container.replaceChildren();
    for (const unit of units) {
      const isLineBreak = /[\r\n]/.test(unit.text);
      unit.node = Object.assign(kgner.createElement("span", { dataset: { at: unit.start } }, isLineBreak ? "↵" : unit.text), { unit });
      container.append(unit.node, ...(isLineBreak ? [document.createElement("br")] : []));
    }
  };

  const spanUnits = (a, b) => ({ start: Math.min(a.start, b.start), end: Math.max(a.end, b.end) });
  const getUnitUnderPointer = ({ clientX, clientY }) => document.elementFromPoint(clientX, clientY)?.unit;

  // A drag from the outer third of the active entity's first or last character is anchored at its other end.
  const findResizeAnchor = (unit, { clientX }) => {
    const item = findActive();
    const { left, width } = unit.node.getBoundingClientRect();
    const relativeX = (clientX - left) / width;
    if (item?.start === unit.start && relativeX < 0.35) return units.find(({ end }) => end === item.end);
    if (item?.end === unit.end && relativeX > 0.65) return units.find(({ start }) => start === item.start);
    return null;
  };

  container.onpointerdown = (event) => {
    const unit = getUnitUnderPointer(event);
    if (!unit || event.button) return;
    const anchor = findResizeAnchor(unit, event);
    drag = { anchor: anchor ?? unit, first: unit, last: unit, item: anchor && findActive() };
    container.setPointerCapture(event.pointerId);
  };
  container.onpointermove = (event) => {
    const unit = getUnitUnderPointer(event);
    if (!drag) return void container.classList.toggle("on-edge", Boolean(unit && findResizeAnchor(unit, event)));
    if (!unit || unit === drag.last) return;
    Object.assign(drag, { last: unit, moved: true });
    select(spanUnits(drag.anchor, unit));
  };
  container.onpointerup = () => {
    if (!drag) return;
    const { anchor, first, last, item, moved } = drag;
    drag = null;
    if (moved && item) resize(item, spanUnits(anchor, last));
    else if (!moved) select(findItemAt(first.start) ?? spanUnits(first, first));
  };
  container.onpointercancel = () => (drag = null);

  return {
    // Returns the offset span grapheme before (`direction` < 0) or after `offset`.
    stepOffset: (offset, direction) => (direction < 0 ? (units.findLast(({ start }) => start < offset)?.start ?? 0) : (units.find(({ end }) => end > offset)?.end ?? offset)),
    // The innermost entity is drawn on the characters, and each span around it as a bar beneath them.
    render(text, items, activeItem, selected, getLabel) {
      if (!drag) updateLayout(text, items);
      const depths = new Map();
      for (const item of [...items].sort((a, b) => a.end - a.start - (b.end - b.start) || Boolean(b.origin) - Boolean(a.origin))) {
        const innerSpans = [...depths].filter(([span]) => span.start < item.end && item.start < span.end);
        depths.set(item, Math.max(-1, ...innerSpans.map(([, depth]) => depth)) + 1);
      }
      container.style.setProperty("--depth", Math.max(0, ...depths.values()));
      const applyStyle = (node, item, { start, end }, isSelected) => {
        const states = { [item?.origin ? "labelled" : "suggested"]: item, first: item?.start === start, last: item?.end === end, active: item && item === activeItem, selected: isSelected };
        node.className = Object.keys(states).filter((name) => states[name]).join(" ");
        node.style.cssText = item ? `--label:${getLabel(item.label).colour};--length:${item.end - item.start};--level:${depths.get(item)}` : "";
        node.dataset.label = item ? getLabel(item.label).name : "";
        return node;
      };
      for (const unit of units) {
        const { node, start, end } = unit;
        const coveringItems = items.filter((span) => span.start <= start && end <= span.end);
        applyStyle(node, coveringItems.find((span) => !depths.get(span)), unit, selected && selected.start <= start && end <= selected.end);
        while (node.lastElementChild) node.lastElementChild.remove();
        node.append(...coveringItems.filter((span) => depths.get(span)).map((span) => applyStyle(document.createElement("i"), span, unit)));
      }
      container.querySelector(".selected, .active")?.scrollIntoView({ block: "nearest" });
    },
  };
};
