// A question in words: words.py and passages.py.
const BREAKS = compiled(DATA.breaks), ENDINGS = compiled(DATA.endings), SYNONYMS = new Map(DATA.synonyms);
const rewritten = (text, rules) => rules.reduce((so, rule) => so.replace(...rule), text);
const wordsOf = text => (rewritten(text, BREAKS).toLowerCase().match(/[a-z0-9]+/g) ?? []).filter(word => !DATA.fillers.includes(word));
const formsOf = word => [word, ...SYNONYMS.get(word) ?? []];
const sum = numbers => numbers.reduce((total, number) => total + number, 0);

const PASSAGES = new Map(DATA.tables.map(table => {
  const stems = text => text.split(" ").filter(Boolean);
  const found = table.passages.map(([[kind, column, name, row], names, summary, detail, percent]) =>
    ({entry: {kind, column, name, row}, names: names.map(stems), summary: stems(summary), detail: stems(detail), percent}));
  return [table, {found, vocabulary: new Set(found.flatMap(one => [...one.names.flat(), ...one.summary, ...one.detail]))}];
}));

function scoresOf(asked, passage, api) {
  const {name, wholeName, summary, detail, context} = DATA.weights, meant = asked.flatMap(formsOf);
  const places = [...passage.names, ...api.names].filter(stems => stems.length).map(stems =>
    [stems, name + Math.floor(wholeName * stems.filter(one => meant.includes(one)).length / stems.length)]);
  places.push([passage.summary, summary], [passage.detail, detail], [api.summary, context]);
  const counts = word => formsOf(word).flatMap(form => places.filter(([at]) => at.includes(form))
    .map(([, weight]) => weight * (form === word ? 100 : DATA.percent.synonym)));
  return asked.map(word => [word, Math.max(0, ...counts(word))]).filter(([, score]) => score);
}

function matching(question, tables, named = []) {
  const asked = unique(wordsOf(question).map(word => rewritten(word, ENDINGS)));
  const has = (table, words) => words.some(word => PASSAGES.get(table).vocabulary.has(word));
  const count = words => tables.filter(table => has(table, words)).length;
  const rarity = new Map(asked.map(word =>
    [word, Math.round(10 * Math.log(1 + tables.length / (count([word]) || count(formsOf(word)) || DATA.unknownAs)))]));
  const weigh = words => sum(words.map(word => rarity.get(word)));
  const best = tables.flatMap(table => {
    const {found} = PASSAGES.get(table), isNamed = named.includes(table.concept);
    const reaches = (words, limit) => 100 * weigh(words) >= limit * weigh(asked);
    const spelt = found[0].names.filter(name => name.length && name.every(word => rarity.has(word)));
    const answers = isNamed || spelt.some(name => reaches(name, DATA.percent.enoughByName));
    const isEnough = words => answers || reaches(words, DATA.percent.enough);
    const present = asked.filter(word => has(table, formsOf(word)));
    if (!isEnough(present)) return [];
    const factor = (100 + DATA.percent.priority * table.priority) * (1 + isNamed);
    const totals = found.map(one => [one, scoresOf(present, one, found[0])])
      .filter(([, scores]) => scores.length && isEnough(scores.map(([word]) => word)))
      .map(([one, scores]) => [-factor * one.percent * sum(scores.map(([word, score]) => rarity.get(word) * score)), table, one.entry]);
    return sortedBy(totals, ([total]) => [total]).slice(0, 1);
  });
  return sortedBy(best, ([total, table]) => [total, table.concept]).slice(0, DATA.mostMatches).map(([, ...match]) => match);
}
