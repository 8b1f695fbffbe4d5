// The heat maps and the start-up curve.

const PAGE_SIZE = 4096n;
const FUNCTIONS_IN_TOOLTIP = 5;
const number = new Intl.NumberFormat("en").format;
const hex = (address) => `0x${address.toString(16)}`;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

function addElement(parent, tag, text = "", className = "") {
  const element = parent.appendChild(document.createElement(tag));
  return Object.assign(element, { textContent: text, className });
}

// Shows a tooltip for the item of a chart that the pointer or the arrow keys choose.
//   count              the number of items
//   rowLength          the number of items that the up and down keys skip
//   indexAt(x, y)      the item at a point, measured from the chart's corner
//   positionOf(index)  an item's point
//   describe(index)    the tooltip's lines, each a pair of a name and a figure
function addTooltip(chart, { count, rowLength, indexAt, positionOf, describe }) {
  const tooltip = document.getElementById("tooltip");
  const marker = addElement(chart.parentElement, "span", "", "marker");
  let chosen = 0;
  const hide = () => (tooltip.hidden = marker.hidden = true);
  const show = (index) => {
    if (index < 0 || index >= count) return hide();
    chosen = index;
    tooltip.replaceChildren();
    for (const [name, figure] of describe(index)) {
      const line = addElement(tooltip, "p");
      addElement(line, "span", name);
      addElement(line, "span", figure);
    }
    tooltip.hidden = marker.hidden = false;
    const box = chart.getBoundingClientRect();
    const [x, y] = positionOf(index);
    const [left, top] = [scrollX + box.left + x, scrollY + box.top + y];
    marker.style.translate = `${left}px ${top}px`;
    const rightmost = document.documentElement.clientWidth - tooltip.offsetWidth - 8;
    const fitsBelow = box.top + y + 16 + tooltip.offsetHeight < innerHeight;
    const offset = fitsBelow ? 16 : -16 - tooltip.offsetHeight;
    tooltip.style.translate = `${clamp(left + 12, 8, rightmost)}px ${top + offset}px`;
  };
  chart.onpointermove = chart.onpointerdown = (event) => {
    const box = chart.getBoundingClientRect();
    show(indexAt(event.clientX - box.left, event.clientY - box.top));
  };
  // A finger leaves as soon as it is lifted, and its tooltip should stay to be read.
  chart.onpointerleave = (event) => event.pointerType === "touch" || hide();
  chart.onfocus = () => show(chosen);
  chart.onblur = hide;
  chart.onkeydown = (event) => {
    const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -rowLength, ArrowDown: rowLength };
    if (event.key === "Escape") hide();
    if (!steps[event.key] || event.altKey) return;
    event.preventDefault();
    show(clamp(chosen + steps[event.key], 0, count - 1));
  };
  addEventListener("resize", hide);
  marker.hidden = true;
}

function showHeatMap(map, layout, { layouts, functions, heat_scale: scale }) {
  const canvas = map.querySelector("canvas");
  // The maps of one target share a grid, so that they can be compared by eye.
  const pages = Math.max(...layouts.map((one) => one.pages.length));
  const columns = 16 * Math.ceil(Math.sqrt(pages * 2) / 16);
  const rows = Math.ceil(pages / columns);
  const cell = Math.ceil(1024 / columns);
  const side = cell > 11 ? cell - Math.round(cell / 12) : cell;
  Object.assign(canvas, { width: columns * cell, height: rows * cell });

  const paint = () => {
    const context = canvas.getContext("2d");
    const style = getComputedStyle(canvas);
    const colours = [0, ...scale].map((_, level) => style.getPropertyValue(`--heat${level}`));
    layout.heat.forEach((executions, page) => {
      context.fillStyle = colours[scale.filter((least) => executions >= least).length];
      context.fillRect((page % columns) * cell, Math.floor(page / columns) * cell, side, side);
    });
  };
  paint();
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", paint);

  const axis = map.querySelector(".addresses");
  const rowsPerLabel = columns / 16;
  axis.dataset.widest = hex(layout.pages.at(-1));
  for (let row = 0; row * columns < layout.pages.length; row += rowsPerLabel) {
    const label = addElement(axis, "span", hex(layout.pages[row * columns]));
    label.style.top = `${((row + 0.5) / rows) * 100}%`;
  }
  map.querySelector(".x").textContent = `${columns} pages (${number(columns * 4)} KiB) to a row`;

  const shownCell = () => canvas.getBoundingClientRect().width / columns;
  addTooltip(canvas, {
    count: layout.pages.length,
    rowLength: columns,
    indexAt: (x, y) =>
      Math.floor(y / shownCell()) * columns + clamp(Math.floor(x / shownCell()), 0, columns - 1),
    positionOf: (page) =>
      [page % columns, Math.floor(page / columns)].map((cells) => (cells + 0.5) * shownCell()),
    describe: (page) => describePage(layout.pages[page], layout, functions),
  });
}

function describePage(start, layout, functions) {
  const end = start + PAGE_SIZE;
  const here = functions.filter((entry) => {
    const address = layout.addressOf(entry);
    return address !== null && address < end && Math.max(entry.size, 1) > start - address;
  });
  here.sort((a, b) => b.executions - a.executions);
  const lines = [[`${hex(start)} to ${hex(end - 1n)}`, "executions"]];
  for (const entry of here.slice(0, FUNCTIONS_IN_TOOLTIP)) {
    lines.push([entry.name, number(entry.executions)]);
  }
  const others = here.length - FUNCTIONS_IN_TOOLTIP;
  return others > 0 ? [...lines, [`and ${counted(others, "other function")}`, ""]] : lines;
}

// Returns about five round numbers, from 0 to at least `most`.
function ticksUpTo(most) {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(most / 5)));
  const step = power * [1, 2, 5, 10].find((factor) => most / (power * factor) <= 5);
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, index) => index * step);
}

function showCurve(svg, { layouts, functions }) {
  const [left, right, top, bottom] = [62, 22, 10, 40]; // The margins that hold the axes.
  const points = layouts.at(-1).curve;
  const [allCalled] = points.at(-1);
  const pageTicks = ticksUpTo(Math.max(1, ...layouts.map((layout) => layout.curve.at(-1)[1])));
  const x = (called) => left + (called / allCalled) * (svg.clientWidth - left - right);
  const y = (pages) => top + (1 - pages / pageTicks.at(-1)) * (svg.clientHeight - top - bottom);
  const add = (tag, attributes, text = "") => {
    const element = svg.appendChild(document.createElementNS(svg.namespaceURI, tag));
    Object.entries(attributes).forEach((pair) => element.setAttribute(...pair));
    element.textContent = text;
  };
  // Drawing again for each width keeps the text at its size, where scaling would shrink it.
  const draw = () => {
    svg.replaceChildren();
    for (const tick of pageTicks) {
      add("line", { x1: x(0), x2: x(allCalled), y1: y(tick), y2: y(tick) });
      add("text", { x: x(0) - 6, y: y(tick) + 4, class: "end" }, number(tick));
    }
    for (const tick of ticksUpTo(allCalled).filter((value) => value <= allCalled)) {
      add("text", { x: x(tick), y: y(0) + 16 }, number(tick));
    }
    add("text", { x: x(allCalled / 2), y: y(0) + 34 }, "functions called so far");
    const upright = `translate(10 ${y(pageTicks.at(-1) / 2)}) rotate(-90)`;
    add("text", { transform: upright }, "pages touched so far");
    for (const { curve } of layouts) {
      const corners = [[0, 0], ...curve].map(([called, pages]) => `${x(called)},${y(pages)}`);
      add("polyline", { points: corners.join(" ") });
    }
  };
  draw();
  new ResizeObserver(draw).observe(svg);

  const inCallOrder = functions.filter((entry) => entry.firstCall);
  inCallOrder.sort((a, b) => a.firstCall - b.firstCall);
  addTooltip(svg, {
    count: points.length,
    rowLength: 10,
    indexAt: (pointer) => {
      const distances = points.map(([called]) => Math.abs(x(called) - pointer));
      return distances.indexOf(Math.min(...distances));
    },
    positionOf: (index) => [x(points[index][0]), y(points[index][1])],
    describe: (index) => {
      const [called] = points[index];
      const latest = inCallOrder.findLast((entry) => entry.firstCall <= called);
      const lines = layouts.map((layout) => {
        const address = layout.addressOf(latest);
        const where = address === null ? "" : `, at ${hex(address)}`;
        return [layout.name + where, counted(layout.curve[index][1], "page")];
      });
      return [[`${counted(called, "function")} called, the latest being`, ""], [latest.name, ""], ...lines];
    },
  });
}
