// The Tag page: draws the sentence tree and the mask matrix, and highlights a token in all views at once.
kgner.getThemeStyle = (element) => {
  const style = getComputedStyle(element);
  const names = ["ink", "soft", "line", "paper", "accent", "accent-wash", "trunk", "lit", "lit-wash"];
  return { ...Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`).trim()])), font: style.fontFamily };
};

kgner.extensions.tag = ({ element, commit }) => {
  let views = [];
  let renderedWidth = 0;
  const initializedNodes = new WeakSet();

  // Every view but `sourceView`, which is under the pointer, may scroll to `tokens`. `cell` is a mask [row, column].
  const highlightTokens = (tokens, sourceView, cell) => {
    const tokenSet = new Set(tokens);
    for (const node of element.querySelectorAll("[data-token]")) {
      node.classList.toggle("highlighted", tokenSet.has(Number(node.dataset.token)));
    }
    for (const view of views) view.highlight(tokens, view !== sourceView && tokens.length > 0, cell);
  };

  const showAttention = (entity) => {
    const weights = JSON.parse(entity.dataset.attention);
    for (const mark of element.querySelectorAll("[data-attention]")) mark.classList.toggle("attention-source", mark === entity);
    for (const character of element.querySelectorAll("[data-attention-index]")) {
      character.style.setProperty("--label", entity.style.getPropertyValue("--label"));
      character.style.setProperty("--weight", Math.sqrt(Math.min(1, weights[character.dataset.attentionIndex])).toFixed(2));
    }
  };

  const createViews = () => {
    for (const view of views) view.destroy?.();
    renderedWidth = element.clientWidth;
    const network = element.querySelector("[data-network]");
    const matrix = element.querySelector("[data-matrix]");
    views = !renderedWidth ? [] : [network && kgner.createTreeView(network, highlightTokens), matrix && kgner.createMaskView(matrix, highlightTokens)].filter(Boolean);
  };

  const resizeTextarea = () => {
    const textarea = element.querySelector("#text");
    if (!textarea || CSS.supports("field-sizing", "content")) return;
    textarea.style.height = "0";
    textarea.style.height = `${textarea.scrollHeight}px`;
  };

  const markIfNew = (node) => node && !initializedNodes.has(node) && initializedNodes.add(node);
  const onRendered = () => {
    const network = element.querySelector("[data-network]");
    if (!network || markIfNew(network)) createViews();
    const entity = element.querySelector("[data-attention]");
    if (entity) showAttention(entity);
    const longText = element.querySelector(".tagged.long");
    if (markIfNew(longText)) longText.scrollTop = longText.querySelector(".current").offsetTop - 24;
    resizeTextarea();
  };

  element.addEventListener("input", resizeTextarea);
  element.addEventListener("keydown", (event) => {
    if (event.target.id !== "text" || event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    commit(event.target);
  });
  element.addEventListener("click", (event) => {
    const { target } = event;
    if (target.closest("span.window") && !getSelection().isCollapsed) event.stopPropagation(); // the user is selecting text
    if (target.closest("[data-edit]")) {
      target.closest("form").classList.add("editing");
      target.closest("form").querySelector("[name]").focus();
    }
  }, true);
  for (const type of ["pointerover", "focusin"]) {
    element.addEventListener(type, ({ target }) => {
      const entity = target.closest("[data-attention]");
      if (entity) showAttention(entity);
      if (target.closest(".cells, .network")) return;
      const sourceView = target.closest(".matrix") && views.at(-1);
      const factRow = target.closest("[data-tokens]");
      const tokenNode = target.closest("[data-token]");
      const tokenNodes = tokenNode ? [tokenNode] : (target.closest(".tagged .entity")?.querySelectorAll("[data-token]") ?? []);
      highlightTokens(factRow ? JSON.parse(factRow.dataset.tokens) : [...tokenNodes].map((node) => Number(node.dataset.token)), sourceView);
    });
  }
  element.addEventListener("pointerleave", ({ pointerType }) => pointerType === "mouse" && highlightTokens([]));
  new ResizeObserver(() => element.clientWidth !== renderedWidth && requestAnimationFrame(createViews)).observe(element);
  new MutationObserver(createViews).observe(document.body, { attributeFilter: ["class"] }); // the theme changed
  return { drawn: onRendered };
};
