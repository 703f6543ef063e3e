// Draws the mask matrix with one canvas pixel for each cell. A large matrix scrolls under its axes and gets a minimap.
kgner.createMaskView = (container, highlightTokens) => {
  const MAX_CELL_SIZE = 26;
  const MINIMAP_SIZE = 192;
  const { size, bits, branches, captions } = JSON.parse(container.dataset.matrix);
  const bytes = Uint8Array.from(atob(bits), (character) => character.charCodeAt(0));
  const getBit = (row, column) => (bytes[(row * size + column) >> 3] >> (7 - ((row * size + column) & 7))) & 1;
  const branchTokens = new Set(branches.flatMap((branch) => branch.tokens));
  const theme = kgner.getThemeStyle(container);
  const [cells, overlay, corner] = [".cells", ".marks", ".corner"].map((selector) => container.querySelector(selector));
  const [minimap, readout] = [".minimap", "output"].map((selector) => container.parentNode.querySelector(selector));
  const rowTicks = [...container.querySelectorAll(".left .tick")];

  const axisWidth = corner.offsetWidth;
  const minCellSize = Number(getComputedStyle(container).getPropertyValue("--min-cell"));
  const cellSize = Math.max(minCellSize, Math.min(MAX_CELL_SIZE, Math.floor((container.offsetWidth - axisWidth) / size)));
  container.style.setProperty("--cell", `${cellSize}px`);
  container.style.setProperty("--size", size);
  minimap.hidden = container.scrollWidth <= container.clientWidth + 1;

  const canvas = Object.assign(cells.querySelector("canvas"), { width: size, height: size });
  const context = canvas.getContext("2d");
  for (let row = 0; row < size; row += 1) {
    for (let column = 0; column < size; column += 1) {
      if (!getBit(row, column)) continue;
      context.fillStyle = branchTokens.has(row) || branchTokens.has(column) ? theme.accent : theme.trunk;
      context.fillRect(column, row, 1, 1);
    }
  }

  const drawMinimap = () => {
    const minimapContext = Object.assign(minimap, { width: MINIMAP_SIZE, height: MINIMAP_SIZE }).getContext("2d");
    const scale = MINIMAP_SIZE / (size * cellSize);
    minimapContext.imageSmoothingEnabled = size > MINIMAP_SIZE / 2;
    minimapContext.drawImage(canvas, 0, 0, MINIMAP_SIZE, MINIMAP_SIZE);
    Object.assign(minimapContext, { strokeStyle: theme.lit, lineWidth: 3 });
    const viewport = [container.scrollLeft, container.scrollTop, container.clientWidth - axisWidth, container.clientHeight - corner.offsetHeight];
    minimapContext.strokeRect(...viewport.map((length) => length * scale));
  };
  const scrollToCell = (row, column) => container.scrollTo(column * cellSize - container.clientWidth / 2.5, row * cellSize - container.clientHeight / 2.5);
  container.onscroll = drawMinimap;
  minimap.onpointerdown = minimap.onpointermove = ({ buttons, offsetX, offsetY }) => {
    if (buttons) scrollToCell((offsetY / minimap.clientHeight) * size, (offsetX / minimap.clientWidth) * size);
  };
  if (branches.length) scrollToCell(branches[0].tokens[0], branches[0].head[0]);
  drawMinimap();

  const createMark = (className, row, column) => {
    const mark = kgner.createElement("span", { className });
    if (row !== null) mark.style.top = `${row * cellSize}px`;
    if (column !== null) mark.style.left = `${column * cellSize}px`;
    return mark;
  };
  const createBands = (row, column) => [createMark("row-band", row, null), createMark("column-band", null, column)];
  const describeToken = (token) => [...rowTicks[token].children].map((part) => part.textContent).join(" ");

  const view = {
    highlight(tokens, shouldScroll, cell) {
      overlay.replaceChildren(...(cell ? [...createBands(...cell), createMark("cell", ...cell)] : tokens.flatMap((token) => createBands(token, token))));
      readout.textContent = cell ? `${describeToken(cell[0])} ↔ ${describeToken(cell[1])}: ${captions[getBit(...cell)]}` : "";
      if (shouldScroll) scrollToCell(branches.find(({ head }) => head.includes(tokens[0]))?.tokens[0] ?? tokens[0], tokens[0]);
    },
  };
  cells.onpointermove = cells.onpointerdown = ({ clientX, clientY }) => {
    const { left, top } = cells.getBoundingClientRect();
    const cell = [clientY - top, clientX - left].map((distance) => Math.max(0, Math.min(size - 1, Math.floor(distance / cellSize))));
    highlightTokens(cell, view, cell);
  };
  return view;
};
