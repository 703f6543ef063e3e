// Draws the sentence tree with vis-network: the sentence in rows, and each branch below the last token of its head.
kgner.createTreeView = (() => {
  const MIN_FONT_SIZE = 12;
  const visLoaded = new Promise((resolve) => {
    document.head.append(kgner.createElement("script", { src: "kgner/vis/vis-network.min.js", onload: resolve }));
  });

  // Mixes 20% of `foreground` into `background`, both #rrggbb. The result is opaque, since edges run under the nodes.
  const blendColors = (foreground, background) => {
    const getChannel = (color, offset) => parseInt(color.slice(offset, offset + 2), 16);
    return `rgb(${[1, 3, 5].map((offset) => Math.round(getChannel(foreground, offset) * 0.2 + getChannel(background, offset) * 0.8))})`;
  };
  const getPositionFontSize = (fontSize) => Math.max(MIN_FONT_SIZE, Math.round(fontSize * 0.62));

  // Sets each node's `x`, `y`, `depth` and `row`, and a branch node's `halfWidth`. Returns the total height.
  const layOutNodes = (nodes, nodesById, width, fontSize, measureText) => {
    const trunkNodes = nodes.filter((node) => node.parent === undefined);
    const rowLength = Math.max(4, Math.floor(width / (fontSize * 2.3)));
    const columnWidth = Math.min(width / Math.min(rowLength, trunkNodes.length), fontSize * 3.2);
    const levelHeight = fontSize * 2.7;
    let top = fontSize * 2.1;
    for (let row = 0; row * rowLength < trunkNodes.length; row += 1) {
      const rowNodes = trunkNodes.slice(row * rowLength, (row + 1) * rowLength);
      rowNodes.forEach((node, column) => Object.assign(node, { x: (column + 0.5) * columnWidth, y: top, depth: 0, row }));
      const rightEdgeByDepth = [];
      for (const node of nodes) {
        const parent = nodesById.get(node.parent);
        if (parent?.row !== row) continue;
        const halfWidth = Math.min(measureText(node.label) + fontSize * 1.1, width * 0.6) / 2;
        const rightExtent = halfWidth + (measureText(node.positions) * getPositionFontSize(fontSize)) / fontSize + 8;
        let depth = parent.depth + 1;
        const x = Math.max(halfWidth + 2, Math.min(parent.x + columnWidth * (parent.halfWidth ? 1.3 : 0.7), width - rightExtent));
        while (x - halfWidth < (rightEdgeByDepth[depth] ?? 0)) depth += 1;
        rightEdgeByDepth[depth] = x + rightExtent;
        Object.assign(node, { x, y: top + depth * levelHeight, depth, row, halfWidth });
      }
      top += Math.max(rightEdgeByDepth.length - 1, 0) * levelHeight + fontSize * 3.3;
    }
    return top - fontSize * 1.8;
  };

  return (container, highlightTokens) => {
    const { nodes, edges, options } = JSON.parse(container.dataset.network);
    const theme = kgner.getThemeStyle(container);
    const width = container.clientWidth;
    const fontSize = nodes.length > 60 || width < 420 ? 14 : nodes.length * 42 < width ? 21 : 17;
    const measuringContext = document.createElement("canvas").getContext("2d");
    measuringContext.font = `${fontSize}px ${theme.font}`;
    const nodesById = new Map(nodes.map((node) => [node.id, node]));
    const height = layOutNodes(nodes, nodesById, width, fontSize, (text) => measuringContext.measureText(text).width);
    const stage = kgner.createElement("div", { style: `height:${height}px` });
    container.replaceChildren(stage);

    const getNodeStyle = (node, isHighlighted) => {
      const isSolid = node.role === "tail" && !node.is_uncertain && !isHighlighted;
      const isBranch = node.parent !== undefined;
      const border = isHighlighted ? theme.lit : (node.label_color ?? (node.role === "trunk" ? theme.line : theme.accent));
      const background = isBranch ? theme["accent-wash"] : node.label_color ? blendColors(node.label_color, theme.paper) : theme.paper;
      return {
        id: node.id,
        color: { background: isHighlighted ? theme["lit-wash"] : isSolid ? theme.accent : background, border },
        font: { size: fontSize, face: theme.font, color: isSolid ? theme.paper : theme.ink },
        borderWidth: isHighlighted ? 2.5 : 1.3,
        margin: fontSize * 0.4,
        shapeProperties: { borderDashes: node.is_uncertain && !isHighlighted ? [3, 3] : false },
        widthConstraint: isBranch ? { maximum: width * 0.6 - fontSize } : { minimum: fontSize },
      };
    };

    let network, nodeDataSet;
    let highlightedNodes = new Set();
    const view = {
      nodes,
      highlight(tokens, shouldScroll) {
        const tokenSet = new Set(tokens);
        const previousNodes = highlightedNodes;
        highlightedNodes = new Set(nodes.filter((node) => node.tokens.some((token) => tokenSet.has(token))));
        const changedNodes = nodes.filter((node) => highlightedNodes.has(node) !== previousNodes.has(node));
        if (changedNodes.length) nodeDataSet?.update(changedNodes.map((node) => getNodeStyle(node, highlightedNodes.has(node))));
        container.dataset.highlighted = [...highlightedNodes].map((node) => node.id);
        const [firstNode] = highlightedNodes;
        const { scrollTop, clientHeight } = container;
        if (shouldScroll && firstNode && (firstNode.y < scrollTop + fontSize || firstNode.y > scrollTop + clientHeight - fontSize * 3)) {
          container.scrollTop = firstNode.y - clientHeight / 3;
        }
      },
      destroy: () => network?.destroy(),
    };
    container.view = view;

    const drawPositionIds = (context) => {
      Object.assign(context, { font: `${getPositionFontSize(fontSize)}px ${theme.font}`, fillStyle: theme.soft, textBaseline: "middle" });
      for (const { positions, x, y, halfWidth } of nodes) {
        context.textAlign = halfWidth ? "left" : "center";
        context.fillText(positions, x + (halfWidth ? halfWidth + 2 : 0), y - (halfWidth ? 0 : fontSize * 1.5));
      }
      container.dataset.drawn = "true";
    };
    const highlightNode = (id) => highlightTokens(nodesById.get(id)?.linked_tokens ?? nodesById.get(id)?.tokens ?? [], view);

    visLoaded.then(() => {
      if (!stage.isConnected) return;
      nodeDataSet = new vis.DataSet(nodes.map((node) => ({ label: node.label, shape: node.shape, x: node.x, y: node.y, ...getNodeStyle(node, false) })));
      const edgesWithinRows = edges
        .filter((edge) => nodesById.get(edge.from).row === nodesById.get(edge.to).row)
        .map((edge) => ({ width: 1.4, ...edge, color: edge.arrows || edge.width ? theme.accent : theme.line }));
      network = new vis.Network(stage, { nodes: nodeDataSet, edges: edgesWithinRows }, { ...options, width: `${width}px`, height: `${height}px` });
      stage.querySelector("[tabindex]")?.removeAttribute("tabindex"); // the container is the focusable element
      const resetViewport = () => network.moveTo({ position: { x: width / 2, y: height / 2 }, scale: 1 });
      network.once("afterDrawing", resetViewport);
      resetViewport();
      network.on("afterDrawing", drawPositionIds);
      network.on("hoverNode", ({ node }) => highlightNode(node));
      network.on("blurNode", () => highlightNode());
      network.on("click", ({ pointer }) => highlightNode(network.getNodeAt(pointer.DOM)));
    });
    return view;
  };
})();
