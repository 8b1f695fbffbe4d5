// Unpacks each target's data, and starts its charts and its table.
// Names come from the user's program, so they reach the page only as text, never as HTML.

// The reverse of `_packed_data` in html.py.
async function unpack(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const data = await new Response(stream).json();
  const toAddress = (hex) => hex && BigInt(hex);
  const { columns } = data;
  data.functions = columns.name.map((name, row) => ({
    name,
    symbol: columns.symbol[row],
    file: columns.file[row],
    status: columns.status[row],
    outcome: data.reasons[columns.status[row]],
    size: columns.size[row],
    executions: columns.executions[row],
    address: toAddress(columns.address[row]),
    addressBefore: toAddress(columns.address_before[row]),
    cluster: columns.cluster[row],
    newPages: columns.new_pages[row],
    firstCall: columns.first_call[row],
  }));
  for (const layout of data.layouts) {
    layout.pages = layout.pages.map(toAddress);
    layout.addressOf = (entry) => (layout.name === "before" ? entry.addressBefore : entry.address);
  }
  return data;
}

async function start() {
  for (const script of document.querySelectorAll("article > script")) {
    const article = script.parentElement;
    const data = await unpack(script.textContent);
    article.querySelectorAll(".map").forEach((map, index) => {
      showHeatMap(map, data.layouts[index], data);
    });
    const curve = article.querySelector(".curve");
    if (curve) showCurve(curve, data);
    showFunctions(article.querySelector(".functions"), data);
  }
  // The charts and tables have pushed down the place that a link into the page points to.
  const [navigation] = performance.getEntriesByType("navigation");
  if (navigation.type === "navigate") document.querySelector(":target")?.scrollIntoView();
}

const ready = start();
