// The search of `unisample lookup`: naming.py, search.py, misses.py and view_of in pairs.py.
const {FUNCTION, PARAMETER, MEMBER, METHOD, CASE} = DATA.kinds;
const compiled = rules => rules.map(([from, to]) => [new RegExp(from, "g"), to.replace(/\\(\d)/g, "$$$1")]);
const CLEANUPS = compiled(DATA.cleanups), REWRITES = compiled(DATA.rewrites);
const ON_AN_OBJECT = new RegExp(DATA.onAnObject), AFTER_AN_ALIAS = new RegExp(DATA.afterAnAlias);
const IN_WORDS = new RegExp(DATA.inWords), CODE_IN_WORDS = new RegExp(DATA.codeInWords, "g");

const unique = items => [...new Set(items)];
const folded = text => text.toLowerCase().replaceAll("_", "");
const lastPart = name => name.split(/[.: ]/).at(-1);
const endsInAny = (full, names) => names.some(name => `.${full}`.endsWith(`.${name}`));
const frameworkOf = column => column.split("_")[0];
const familyOf = column => DATA.columns.filter(other => [other, frameworkOf(other)].includes(column));

function sortedBy(items, keyOf) {
  const compare = ([a], [b]) => a.reduce((order, part, i) => order || (part > b[i]) - (part < b[i]), 0);
  return items.map(item => [keyOf(item), item]).sort(compare).map(([, item]) => item);
}

const ENTRIES = DATA.tables.flatMap(table => table.entries.map(([kind, column, name, row]) => {
  const paths = row === null || name.includes(".") ? [name] : table.api[column].names.map(owner => `${owner}.${name}`);
  return {table, kind, column, name, row, paths, short: lastPart(name), folded: folded(name)};
}));

function readings(name) {
  let found = [name.replaceAll(" ", "."), name.replaceAll(" ", "_")];
  for (const [from, to] of REWRITES) found = unique([...found, ...found.map(one => one.replace(from, to))]);
  return found;
}

function knownAs(name) {
  const last = lastPart(name), names = readings(name);
  if (ON_AN_OBJECT.test(name)) names.push(`Dataset.${last}`, `MapDataset.${last}`);
  return DATA.known.filter(([, known]) => known.includes(last))
    .map(([module]) => `${module}.${last}`).filter(full => endsInAny(full, names));
}

function isElsewhere(column, from, to) {
  if (!column) return false;
  return from ? frameworkOf(column) !== frameworkOf(from) : familyOf(to).includes(column);
}

function ranked(fitting, from, to, isBare) {
  const rank = ({table, kind, column, name, row}) => [
    isElsewhere(column, from, to),
    Boolean(to) && !familyOf(to).some(c => c in table.api || table.advised.includes(c)),
    DATA.borrowers.includes(column) && column !== from,
    kind,
    (isBare || name.includes(".")) && row !== null ? -table.priority : 0,
    column ? DATA.columns.indexOf(column) : 0,
    column ? -table.api[column].likeness : -100,
    table.concept,
  ];
  const hits = new Map(), apis = new Set();
  const ordered = sortedBy(fitting, rank), suiting = entry => rank(entry).slice(0, 3).join();
  for (const entry of ordered) {
    const {table, column} = entry, api = column ? table.api[column].names[0] : table.concept;
    const isSecondary = suiting(entry) !== suiting(ordered[0]) || apis.has(api);
    if (!hits.has(table)) hits.set(table, {table, entry, columns: [], isSecondary});
    if (column && entry.row === hits.get(table).entry.row) {
      hits.get(table).columns.push(column);
      apis.add(api);
    }
  }
  return [...hits.values()];
}

function slips(first, second, most) {
  if (Math.abs(first.length - second.length) > most) return most + 1;
  while (first && second && first[0] === second[0]) [first, second] = [first.slice(1), second.slice(1)];
  if (!first || !second) return (first + second).length;
  if (most === 0) return 1;
  const rests = [[1, 0], [0, 1], [1, 1]];
  if (first.slice(0, 2) === [...second.slice(0, 2)].reverse().join("")) rests.push([2, 2]);
  return 1 + Math.min(...rests.map(([a, b]) => slips(first.slice(a), second.slice(b), most - 1)));
}

function suggestions(name) {
  const word = folded(lastPart(name.replaceAll(" ", "")));
  if (word.length < 3) return [];
  const kinds = new Map(), most = word.length < 7 ? 1 : 2, near = [];
  for (const {short, kind} of ENTRIES) kinds.set(short, Math.min(kind, kinds.get(short) ?? kind));
  for (const [short, kind] of kinds) {
    const other = folded(short), count = slips(word, other, most);
    if (count <= most) near.push([count, kind, short.length, short]);
    else if (other.includes(word)) near.push([other.startsWith(word) ? 3 : 4, kind, short.length, short]);
  }
  const names = sortedBy(near, key => key).map(key => key.at(-1));
  return names.filter((one, i) => names.findIndex(other => folded(other) === folded(one)) === i).slice(0, DATA.mostHints);
}

function classesSpelt(question) {
  const joined = wordsOf(question).join("");
  return unique(DATA.known.flatMap(([, known]) => known.filter(name => /^[A-Z]/.test(name) && name.toLowerCase() === joined)));
}

function search(whole, from = "", to = "") {
  const typed = whole.slice(0, DATA.maxLength).trim(), found = byName(typed, from, to);
  if (found.hits.length || found.uncovered.length) return found;
  const isQuestion = IN_WORDS.test(typed), near = isQuestion && typed.includes(" ") ? [] : suggestions(found.name);
  let answer;
  if (isQuestion) answer = near.length ? found : byWords(typed, from, to);
  else {
    const dot = found.name.lastIndexOf("."), owner = found.name.slice(0, Math.max(dot, 0));
    const tables = byName(owner, from, to).hits.slice(0, 1).map(hit => hit.table);
    answer = matched(typed, matching(found.name.slice(dot + 1), tables));
    if (tables.length) near.push(owner);
  }
  return answer.hits.length || answer.uncovered.length ? answer : {...found, suggestions: near};
}

function byWords(question, from, to) {
  const parts = [...question.match(CODE_IN_WORDS) ?? [], ...classesSpelt(question)].map(name => byName(name, from, to));
  const named = parts.flatMap(part => part.hits.slice(0, 1))
    .filter(hit => [FUNCTION, METHOD].includes(hit.entry.kind)).map(hit => hit.table.concept);
  const isFirstWord = ({name}) => /^[A-Z][a-z]+$/.test(name) && question.startsWith(`${name} `);
  const uncovered = !named.length && parts.find(part => part.uncovered.length && !part.hits.length && !isFirstWord(part));
  return uncovered || matched(question, matching(question, DATA.tables, named));
}

function matched(name, matches) {
  const hits = matches.map(([table, entry]) => ({table, entry, columns: entry.column ? [entry.column] : [], isSecondary: false}));
  return {name, hits, uncovered: [], suggestions: [], isByWords: hits.length > 0};
}

function byName(typed, from = "", to = "") {
  const name = CLEANUPS.reduce((text, rule) => text.replace(...rule), typed);
  const last = lastPart(name), names = readings(name), ending = folded(last);
  const answer = parts => ({name, hits: [], uncovered: [], suggestions: [], isByWords: false, ...parts});
  const candidates = last ? ENTRIES.filter(entry => entry.folded.endsWith(ending)) : [];
  let fitting = candidates.filter(entry => entry.paths.some(path => endsInAny(path, names)));
  if (!fitting.length && ON_AN_OBJECT.test(name)) {
    fitting = candidates.filter(entry => [METHOD, MEMBER].includes(entry.kind) && entry.short === last);
  }
  let known = knownAs(name);
  if (!fitting.length && !known.length) {
    const loose = names.map(folded);
    fitting = candidates.filter(entry => entry.paths.some(path => endsInAny(folded(path), loose)));
  }

  const hits = ranked(fitting, from, to, !/[. ]/.test(name));
  const fromSource = () => known.filter(full => !isElsewhere(DATA.packages[full.split(".")[0]], from, to));
  if (hits.length) return answer({hits, uncovered: isElsewhere(hits[0].entry.column, from, to) ? fromSource() : []});
  const aliased = !known.length && name.match(AFTER_AN_ALIAS);
  if (aliased) return {...byName(aliased[1], from, to), name};
  const owner = last && !name.includes(" ") ? name.slice(0, -last.length - 1) : "";
  if (!known.length && knownAs(owner).length && !byName(owner).hits.length) known = knownAs(owner);
  return answer({uncovered: fromSource().length ? fromSource() : known});
}

function viewOf(table, named, from, to) {
  const present = DATA.columns.filter(column => column in table.api);
  const origins = present.filter(c => from ? familyOf(from).includes(c) && c !== to : !familyOf(to).includes(c));
  const source = sortedBy(origins, c => [!named.includes(c), DATA.borrowers.includes(c)])[0] ?? null;
  return {source, targets: present.filter(c => c !== source && (!to || familyOf(to).includes(c)))};
}
