// Rank the entries of BOOK_INDEX for a query, so that the section that explains it comes first.
const WORD = /[\p{L}\p{N}_∞]+/gu;
const FORMULA = /(\\\(.*?\\\))/;
const stemmer = new Stemmer(); // Sphinx's, as are the stopwords
const known = new Map();

// "Generalization", "generalise" and "généralisation" have one stem.
function stem(word) {
  if (!known.has(word)) {
    const bare = word.toLowerCase().normalize("NFD").replace(/[\u0300-\u036f]/g, "");
    known.set(word, stemmer.stemWord(bare.replace(/is(?=e|ation|ing)/, "iz").replace(/_$/, "")));
  }
  return known.get(word);
}

function words(text) {
  const prose = text.split(FORMULA).filter((_, i) => i % 2 === 0).join(" ");
  const spelt = prose.replace(/\bH[-_ ]∞|\bH[-_ ]?inf\b|\bH[-_ ]infinity\b/gi, "H∞");
  return spelt.replace(/['’]s\b/g, "").match(WORD) ?? [];
}

const isCommon = (word) => [...stopwords].includes(word.toLowerCase());
const stems = (text) => words(text).map(stem);

// The query's stems. A word that the book never completes stands for those that it begins.
function parse(query, entries) {
  const vocabulary = [...new Set(entries.flatMap((entry) => entry.all))];
  const telling = words(query).filter((word) => !isCommon(word));
  return (telling.length ? telling : words(query)).map((word) => {
    if (vocabulary.includes(stem(word))) return new Set([stem(word)]);
    return new Set(vocabulary.filter((other) => other.startsWith(word.toLowerCase())));
  });
}

// What share of the text's telling words is the query? None, unless the text has all of it.
function share(text, wanted) {
  const found = words(text).filter((word) => !isCommon(word) && !/^\d+$/.test(word)).map(stem);
  return hasAll(found, wanted) ? Math.min(1, wanted.length / found.length) : 0;
}

const hasAll = (found, wanted) => wanted.every((forms) => found.some((s) => forms.has(s)));
const hasPhrase = (found, wanted) =>
  found.some((_, start) => wanted.every((forms, i) => forms.has(found[start + i])));

// A heading that names the query counts most, then a term that is being defined, then mentions.
function relevance(entry, wanted) {
  const name = entry.kind === "name" && entry.heading.split(".").slice(-wanted.length).join(" ");
  const heading = share(name || entry.heading, wanted);
  const term = Math.max(0, ...entry.terms.map((text) => share(text, wanted)));
  const together = entry.sentences.map(stems).filter((found) => hasAll(found, wanted));
  const phrases = together.filter((found) => hasPhrase(found, wanted));
  const forHeading = heading && (entry.kind === "page" ? 16 : 4) + 10 * heading;
  const forTerm = term > 0.3 ? 5 + 6 * term : 0;
  return forHeading + forTerm + Math.log1p(together.length) + Math.log1p(phrases.length);
}

const repeats = (entry) => /(Summary|Exercises)$/.test(entry.heading);
const teaches = (entry) => /^\d/.test(entry.title) && !repeats(entry);

function rank(query) {
  const { entries, glossary } = BOOK_INDEX;
  for (const entry of entries) {
    entry.all ??= [entry.heading, ...entry.sentences, ...entry.code].flatMap(stems);
  }
  const wanted = parse(query.replace(/\bcv(book)?\./, ""), entries);
  const found = entries.filter((entry) => wanted.length && hasAll(entry.all, wanted));
  const isCode = /\w[._]/.test(query);
  const home = Object.entries(glossary).find(([term]) => share(term, wanted) === 1)?.[1];
  const scores = new Map();
  let first = true;
  for (const entry of found) {
    let points = relevance(entry, wanted);
    // The glossary names the chapter that explains a term, most likely where it first comes up.
    if (points && entry.page.endsWith(`/${home}`) && !repeats(entry)) {
      points += 20;
      if (first && entry.kind === "section") [points, first] = [points + 2, false];
    }
    const isFavoured = isCode ? entry.kind === "name" : teaches(entry);
    scores.set(entry, isFavoured ? points : 0.6 * points);
  }
  return { wanted, found: found.sort((a, b) => scores.get(b) - scores.get(a)) };
}
