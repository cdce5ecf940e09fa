// What the page shows. Strings go in as text nodes, so nothing from a table is ever parsed as HTML.
function make(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.flat(2).filter(Boolean));
  return node;
}

const title = column => DATA.titles[column];
const pairKey = (source, target) => `${DATA.columns.indexOf(source)}${DATA.columns.indexOf(target)}`;
const link = (state, change, text) => Object.assign(make("a", "", text), {href: addressOf({from: state.from, to: state.to, ...change})});
const tableLink = (state, table, text = table.concept) => link(state, {table: table.concept}, text);
const rowLink = (state, table, row, text = row.name) => link(state, {table: table.concept, row: row.name}, text);
const linkList = (label, links) => links.length > 0 && make("p", "links", make("span", "dim", label), links);

// A long name breaks after a dot or a bracket, before it breaks anywhere.
const code = text => make("code", "", text.split(/(?<=[.(])(?=[A-Za-z_])/).map((part, i) => [i > 0 && make("wbr"), part]));

function copyButton(shown) {
  const button = Object.assign(make("button", "", "Copy"), {type: "button"});
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(shown.textContent);
      button.textContent = "Copied";
    } catch {  // there is no clipboard over plain HTTP
      getSelection().selectAllChildren(shown);
      button.textContent = "Selected";
    }
    setTimeout(() => { button.textContent = "Copy"; }, 2000);
  });
  return button;
}

function cellOf([source, note], {copy = false, column = null} = {}) {
  const shown = source && code(source);
  const cell = make("td", "", shown, shown && copy && copyButton(shown), note && make("span", shown ? "note" : "", note));
  if (column) cell.dataset.column = title(column);
  return cell;
}

const byColumn = (columns, cellFor) => make("table", "by-column", make("tbody", "",
  columns.map(column => make("tr", "", make("th", "", title(column)), cellOf(cellFor(column), {copy: true})))));

const grid = (heads, rows) => make("table", "",
  make("thead", "", make("tr", "", heads.map(head => make("th", "", head)))), make("tbody", "", rows));

function apiCell(table, column, whole = false) {
  const api = table.api[column];
  return api ? [api.name, whole ? `${api.note} ${api.provenance}` : api.note] : ["", table.lacking[column]];
}

function rowGrid(state, table, heading, rows, columns, whole = false) {
  const line = row => make("tr", row === table.rows.find(one => one.name === state.row) ? "marked" : "",
    make("th", "", rowLink(state, table, row), row.meaning),
    columns.map(column => {
      const [source, note, position] = row.cells[column];
      return cellOf([source, whole ? `${note} ${position}`.trim() : note], {column});
    }));
  return rows.length > 0 && grid([heading, ...columns.map(title)], rows.map(line));
}

function caseOf(one, columns, lead = "") {
  const example = column => {
    const [result, text] = one.examples[column], program = make("pre", "", text);
    return make("details", "", make("summary", "", `${title(column)} example `, make("span", "dim", `→ ${result}`)),
      copyButton(program), program);
  };
  return make("div", one.silent ? "case silent" : "case", make("p", "", lead && make("b", "", lead), one.text),
    columns.filter(column => column in one.examples).map(example));
}

// The columns of a question. A framework that was asked about is listed even without a counterpart.
function columnsOf({from, to}, table, named) {
  const {source, targets} = viewOf(table, named, from, to), present = [source, ...targets].filter(Boolean);
  const others = to ? [] : table.advised.filter(column => column !== from && !(column in table.api));
  const listed = [!source && from, ...present, !targets.length && to, ...others].filter(Boolean);
  const isPair = Boolean(to && source && targets.length);
  const concerns = (one, target) => one.pairs.includes(pairKey(source, target));
  const relevant = cases => isPair
    ? sortedBy(cases.filter(one => targets.some(target => concerns(one, target))), one => [!concerns(one, targets[0])])
    : cases.filter(one => present.some(column => column in one.examples));
  return {source, targets, present, listed: unique(listed), isPair, relevant};
}

function rowAnswer(state, {table, entry, columns: named}) {
  const {present, listed, relevant} = columnsOf(state, table, named);
  const row = table.rows[entry.row + (entry.kind === MEMBER ? table.parameterCount : 0)];
  const cellFor = column => {
    if (!(column in table.api)) return apiCell(table, column);
    const [source, note] = row.cells[column];
    return [source && !source.startsWith(".") ? `${table.api[column].callee}(${source})` : source, note];
  };
  const traps = entry.kind === PARAMETER ? table.cases.filter(one => one.about.includes(row.name)) : [];
  return [
    rowLink(state, table, row, `${entry.name.split(".").slice(-2).join(".")}, of ${table.api[named[0]].callee}`),
    make("p", "", row.meaning),
    byColumn(listed, cellFor),
    relevant(traps).map(one => caseOf(one, present, one.silent ? "Silent. " : "Beware. ")),
  ];
}

function differences(state, table, {source, targets, isPair}) {
  if (!source) return [];
  const rows = (change, among) => table.rows.filter(row => among.some(to => row[change].includes(pairKey(source, to))));
  const links = found => found.filter(row => row.names[source]).map(row => rowLink(state, table, row, row.names[source]));
  if (!isPair) return linkList("Parameters that differ:", links(rows("differs", targets)));
  const [target] = targets, differing = rows("differs", [target]);
  return [
    differing.length > 0 && make("h3", "", "Parameters that differ"),
    rowGrid(state, table, "Parameter", differing, [source, target]),
    linkList("Leave out:", links(rows("dropped", [target]))),
    table.reordered.includes(pairKey(source, target)) && make("p", "", "Their order differs, so pass them by keyword."),
  ];
}

function apiAnswer(state, {table, entry, columns: named}) {
  const view = columnsOf(state, table, named), silent = view.relevant(table.cases.filter(one => one.silent));
  return [
    tableLink(state, table),
    make("p", "", table.summary),
    byColumn(view.listed, column => apiCell(table, column)),
    ...entry.kind === CASE ? [caseOf(table.cases.find(one => one.id === entry.name), view.present)] : [
      differences(state, table, view),
      silent.length > 0 && make("h3", "", "Silent differences"),
      silent.map(one => caseOf(one, view.present)),
    ],
  ];
}

function resultsView(state) {
  const found = search(state.q, state.from, state.to);
  const answered = found.hits.filter(hit => !hit.isSecondary).slice(0, DATA.mostAnswers);
  const answer = (hit, place) => {
    const [heading, ...body] = (hit.entry.row === null ? apiAnswer : rowAnswer)(state, hit);
    const isBest = place === 0 && !found.uncovered.length && !found.isByWords;
    return make("section", "", make("h2", "", heading, isBest && make("span", "badge", "Best match")), body,
      make("p", "", tableLink(state, hit.table, "The whole table, with every parameter and example")));
  };
  const notice = (...parts) => Object.assign(make("p", "notice", ...parts), {role: "status"});
  return [
    found.uncovered.length > 0 && notice(make("b", "", "Not covered: "), `no table has ${found.uncovered.join(" or ")}.`,
      found.hits.length > 0 && " The name is also used here:"),
    !found.uncovered.length && !found.hits.length && notice(`No table has “${found.name}”.`),
    linkList("Did you mean:", found.suggestions.map(name => link(state, {q: name}, name))),
    found.isByWords && notice(`No table has “${found.name}”. Nearest in words:`),
    answered.map(answer),
    linkList("Also in:", found.hits.filter(hit => !answered.includes(hit)).map(hit => tableLink(state, hit.table))),
  ];
}

function tableView(state) {
  const table = DATA.tables.find(one => one.concept === state.table);
  if (!table) return [make("p", "notice", `There is no table “${state.table}”.`), indexView(state)];
  const {present, listed, relevant} = columnsOf(state, table, []);
  const rows = (start, end) => table.rows.slice(start, end)
    .filter(row => row.name === state.row || present.some(column => row.columns.includes(column)));
  const silent = relevant(table.cases.filter(one => one.silent));
  const others = table.cases.filter(one => !silent.includes(one) && present.some(column => column in one.examples));
  const cases = (heading, found) => found.length > 0 && [make("h3", "", heading), ...found.map(one => caseOf(one, present))];
  return make("section", "", make("h2", "", tableLink(state, table)), make("p", "", table.summary),
    byColumn(listed, column => apiCell(table, column, true)),
    rowGrid(state, table, "Parameter", rows(0, table.parameterCount), present, true),
    rowGrid(state, table, "Member", rows(table.parameterCount), present, true),
    cases("Silent differences", silent), cases("Examples", others));
}

function indexView(state) {
  const chosen = unique([state.from, state.to].filter(Boolean));
  const nameIn = (table, column) => {
    const own = familyOf(column).find(one => one in table.api);
    return cellOf(own ? [table.api[own].name, ""] : apiCell(table, column), {column});
  };
  const has = table => !chosen.length || chosen.some(column => familyOf(column).some(one => one in table.api));
  const line = table => make("tr", "", make("th", "", tableLink(state, table), chosen.length > 0 && table.summary),
    chosen.length ? chosen.map(column => nameIn(table, column)) : cellOf(["", table.summary]));
  const tables = DATA.tables.filter(has);
  return [
    make("p", "", make("b", "", "How torch, MindSpore and JAX differ. "), "Pick the frameworks, then search for a name from your code."),
    make("details", "key", make("summary", "", "Key to the terms"),
      make("dl", "", DATA.terms.map(([term, meaning]) => [make("dt", "", term), make("dd", "", meaning)]))),
    make("section", "index", make("h2", "", `Index of ${tables.length} tables`),
      grid(["Table", ...(chosen.length ? chosen.map(title) : ["What it is"])], tables.map(line))),
  ];
}
