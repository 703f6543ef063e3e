// Draws the report's co-occurrence graph, and filters its table. Text is only ever inserted as text nodes.
function createElement(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

function drawNetwork(container, panel) {
  const { nodes, edges, options } = JSON.parse(container.dataset.network);
  const nameById = new Map(nodes.map((node) => [node.id, node.label]));
  const getFontOptions = () => {
    const style = getComputedStyle(document.body);
    return { size: 18, color: style.color, strokeWidth: 4, strokeColor: style.backgroundColor, face: style.fontFamily };
  };
  options.nodes.font = getFontOptions();
  const network = new vis.Network(container, { nodes, edges: edges.map((edge, id) => ({ ...edge, id })) }, options);
  const formatTitle = (edge) => `${nameById.get(edge.from)} – ${nameById.get(edge.to)} (${edge.sentence_count})`;

  function showSentences(edgeId) {
    network.selectEdges([edgeId]);
    const sentences = edges[edgeId].examples.map((example) => {
      const parts = example.parts.map((part, index) => (index % 2 ? createElement("mark", part) : part));
      return createElement("p", ...parts, createElement("cite", example.document));
    });
    panel.replaceChildren(createElement("h3", formatTitle(edges[edgeId])), ...sentences);
  }

  function showEdges(nodeId) {
    const buttons = network.getConnectedEdges(nodeId).map((edgeId) => {
      const button = createElement("button", formatTitle(edges[edgeId]));
      button.addEventListener("click", () => showSentences(edgeId));
      return button;
    });
    panel.replaceChildren(createElement("h3", nameById.get(nodeId)), ...buttons);
  }

  network.once("stabilizationIterationsDone", () => {
    network.setOptions({ physics: false });
    container.dataset.ready = "true";
  });
  network.on("click", (selection) => {
    if (selection.nodes.length) showEdges(selection.nodes[0]);
    else if (selection.edges.length) showSentences(selection.edges[0]);
  });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
    network.setOptions({ nodes: { font: getFontOptions() } });
  });
  return network;
}

document.getElementById("filter").addEventListener("input", (event) => {
  const query = event.target.value.trim().toLowerCase();
  for (const row of document.querySelectorAll("tbody tr")) row.hidden = !row.dataset.search.includes(query);
});
const networkContainer = document.getElementById("network");
const cooccurrenceNetwork = networkContainer && drawNetwork(networkContainer, document.getElementById("sentences"));
