// The table of functions, with its search, its views and its sorting.

const ROWS_AT_ONCE = 50;

function addRow(body, entry) {
  const row = body.insertRow();
  row.className = entry.status + (entry.newPages ? " starts-page" : "");
  const details = addElement(row.insertCell(), "details");
  addElement(details, "summary", entry.name + (entry.file ? ` (${entry.file})` : ""));
  if (entry.symbol && entry.symbol !== entry.name) addElement(details, "p", `symbol: ${entry.symbol}`);
  if (entry.addressBefore !== null) addElement(details, "p", `before: ${hex(entry.addressBefore)}`);
  row.insertCell().textContent = entry.outcome;
  const figures = {
    size: entry.status === "gone" ? "" : number(entry.size),
    executions: entry.executions ? number(entry.executions) : "",
    address: entry.address === null ? "" : hex(entry.address),
    cluster: entry.cluster ?? "",
  };
  for (const [label, text] of Object.entries(figures)) {
    const cell = row.insertCell();
    cell.dataset.label = label;
    if (text !== "") addElement(cell, "span", text);
  }
}

function findFunctions(functions, statuses, search) {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const hasWords = (entry) => {
    entry.text ??= `${entry.name} ${entry.symbol} ${entry.file}`.toLowerCase();
    return words.every((word) => entry.text.includes(word));
  };
  return functions.filter(
    (entry) => statuses.includes(entry.status) && (!words.length || hasWords(entry)),
  );
}

// Functions that have no value in the column come last, in either direction.
function sortFunctions(functions, column, descending) {
  const direction = descending ? -1 : 1;
  return functions.sort(({ [column]: a }, { [column]: b }) =>
    a === null || b === null ? (a === null) - (b === null) : ((a > b) - (a < b)) * direction,
  );
}

// `state` alone decides what the controls and the rows show, so the two can't disagree.
// It is kept in the browser's history, and Back and Forward restore it.
function showFunctions(section, { functions, views }) {
  const [search, select, total, body, more] = ["input", "select", "output", "tbody", ".more"].map(
    (selector) => section.querySelector(selector),
  );
  const sortButtons = section.querySelectorAll("th button");
  let state = { search: "", view: "all", column: "executions", descending: true };
  let found = [];

  const showMore = () => {
    const shown = body.rows.length;
    found.slice(shown, Math.max(ROWS_AT_ONCE, 2 * shown)).forEach((entry) => addRow(body, entry));
    more.hidden = body.rows.length === found.length;
  };
  const update = (changes) => {
    state = { ...state, ...changes };
    if (search.value !== state.search) search.value = state.search;
    select.value = state.view;
    for (const button of sortButtons) {
      const direction = state.descending ? "descending" : "ascending";
      button.parentElement.ariaSort = button.value === state.column ? direction : null;
    }
    found = findFunctions(functions, views[state.view].statuses, state.search);
    sortFunctions(found, state.column, state.descending);
    total.textContent = `${number(found.length)} of ${number(functions.length)}`;
    body.replaceChildren();
    showMore();
    history.replaceState({ ...history.state, [section.id]: state }, "");
  };
  const restore = () => {
    const saved = history.state?.[section.id] ?? {};
    // A report may have been written again since, without the view that was saved.
    update(saved.view in views ? saved : {});
  };

  for (const [name, view] of Object.entries(views)) select.add(new Option(view.label, name));
  search.oninput = () => update({ search: search.value });
  select.onchange = () => update({ view: select.value });
  more.onclick = showMore;
  for (const button of sortButtons) {
    button.onclick = () => {
      const column = button.value;
      const isAmount = column === "size" || column === "executions";
      update({ column, descending: column === state.column ? !state.descending : isAmount });
    };
  }
  for (const link of document.querySelectorAll(`a[href="#${section.id}"]`)) {
    link.onclick = (event) => {
      event.preventDefault();
      history.pushState(history.state, "", link.href);
      update({ search: "", view: link.dataset.view });
      section.scrollIntoView();
      select.focus({ preventScroll: true });
    };
  }
  addEventListener("popstate", restore);
  restore();
}
