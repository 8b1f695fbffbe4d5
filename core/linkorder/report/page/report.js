"use strict";
// Names reach the page only through textContent.
const { reasons, targets } = JSON.parse(document.getElementById("data").textContent);
const [NAME, SYMBOL, FILE, STATUS, SIZE, EXECUTIONS, ADDRESS, CLUSTER, NEW_PAGES] = Array(9).keys();
const COLUMNS = [NAME, STATUS, SIZE, EXECUTIONS, ADDRESS, CLUSTER];
const ROWS_AT_ONCE = 50;
const number = new Intl.NumberFormat("en").format;
const largest = (values) => values.reduce((a, b) => Math.max(a, b), 1);

function drawHeat(canvases, layouts) {
  const pages = largest(layouts.map((layout) => layout.heat.length));
  const hottest = largest(layouts.map((layout) => largest(layout.heat)));
  const columns = Math.max(24, Math.ceil(Math.sqrt(pages * 2.2)));
  const cell = Math.ceil(1100 / columns);
  const side = cell - (cell > 11 ? Math.round(cell / 12) : 0);
  layouts.forEach(({ heat }, index) => {
    const canvas = canvases[index];
    canvas.width = columns * cell;
    canvas.height = Math.ceil(pages / columns) * cell;
    const context = canvas.getContext("2d");
    const cold = getComputedStyle(canvas).getPropertyValue("--cold");
    heat.forEach((executions, page) => {
      const warmth = Math.log(executions) / Math.log(hottest + 1);
      context.fillStyle = executions ? `hsl(${48 - 58 * warmth} 92% ${68 - 32 * warmth}%)` : cold;
      context.fillRect((page % columns) * cell, Math.floor(page / columns) * cell, side, side);
    });
  });
}

function ticksUpTo(most) {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(most / 5)));
  const step = power * [1, 2, 5, 10].find((factor) => most / (power * factor) <= 5);
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, index) => index * step);
}

function drawCurves(svg, layouts) {
  const add = (tag, attributes, text = "") => {
    const element = svg.appendChild(document.createElementNS(svg.namespaceURI, tag));
    Object.entries(attributes).forEach((pair) => element.setAttribute(...pair));
    element.textContent = text;
  };
  const ends = layouts.map((layout) => layout.curve.at(-1));
  const functions = ends[0][0];
  const heights = ticksUpTo(largest(ends.map((end) => end[1])));
  const x = (value) => 48 + (value / functions) * 450;
  const y = (value) => 212 - (value / heights.at(-1)) * 198;
  for (const tick of heights) {
    add("line", { x1: x(0), x2: x(functions), y1: y(tick), y2: y(tick) });
    add("text", { x: x(0) - 6, y: y(tick) + 4, "text-anchor": "end" }, number(tick));
  }
  for (const tick of ticksUpTo(functions).filter((value) => value <= functions)) {
    add("text", { x: x(tick), y: 228, "text-anchor": "middle" }, number(tick));
  }
  add("text", { x: x(functions / 2), y: 246, "text-anchor": "middle" }, "functions called");
  for (const { curve } of layouts) {
    add("polyline", { points: [[0, 0], ...curve].map(([a, b]) => `${x(a)},${y(b)}`).join(" ") });
  }
}

function addRow(body, entry) {
  const row = body.insertRow();
  const name = entry[NAME] + (entry[FILE] ? `  (${entry[FILE]})` : "");
  const cells = [
    name,
    reasons[entry[STATUS]],
    entry[SIZE] ? number(entry[SIZE]) : "",
    entry[EXECUTIONS] ? number(entry[EXECUTIONS]) : "",
    entry[ADDRESS] === null ? "" : `0x${entry[ADDRESS].toString(16)}`,
    entry[CLUSTER] ?? "",
  ];
  cells.forEach((text) => (row.insertCell().textContent = text));
  row.className = entry[STATUS] + (entry[NEW_PAGES] ? " border" : "");
  row.cells[0].title = entry[SYMBOL] || name;
  row.cells[0].onclick = () => row.classList.toggle("open");
}

function setUpTable(section, functions) {
  const [search, outcome, total, body, more] = ["input", "select", "output", "tbody", ".more"].map(
    (selector) => section.querySelector(selector),
  );
  let found;
  const showMore = () => {
    const shown = body.rows.length;
    found.slice(shown, Math.max(ROWS_AT_ONCE, 2 * shown)).forEach((entry) => addRow(body, entry));
    more.hidden = body.rows.length === found.length;
  };
  const filter = () => {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const matches = (entry) => {
      entry.text ??= `${entry[NAME]} ${entry[SYMBOL]} ${entry[FILE]}`.toLowerCase();
      return words.every((word) => entry.text.includes(word));
    };
    found = functions.filter(
      (entry) => (!outcome.value || entry[STATUS] === outcome.value) && (!words[0] || matches(entry)),
    );
    total.textContent = `${number(found.length)} of ${number(functions.length)}`;
    body.replaceChildren();
    showMore();
  };
  const counts = {};
  functions.forEach((entry) => (counts[entry[STATUS]] = (counts[entry[STATUS]] ?? 0) + 1));
  for (const status of Object.keys(reasons).filter((key) => counts[key])) {
    outcome.add(new Option(`${reasons[status]} (${number(counts[status])})`, status));
  }
  const headings = section.querySelectorAll("th");
  headings.forEach((heading, index) => {
    const column = COLUMNS[index];
    heading.onclick = () => {
      const isAmount = column === SIZE || column === EXECUTIONS;
      const falls = heading.ariaSort ? heading.ariaSort === "ascending" : isAmount;
      headings.forEach((other) => (other.ariaSort = null));
      heading.ariaSort = falls ? "descending" : "ascending";
      const key = (entry) => entry[column] ?? Infinity;
      functions.sort((a, b) => ((key(a) > key(b)) - (key(a) < key(b))) * (falls ? -1 : 1));
      filter();
    };
  });
  search.oninput = outcome.onchange = filter;
  more.onclick = showMore;
  headings[COLUMNS.indexOf(EXECUTIONS)].click();
}

document.querySelectorAll("article").forEach((article, index) => {
  const { layouts, functions } = targets[index];
  if (!layouts.length) return;
  drawHeat(article.querySelectorAll("canvas"), layouts);
  if (layouts[0].curve.length) drawCurves(article.querySelector("svg"), layouts);
  setUpTable(article.querySelector(".functions"), functions);
});
