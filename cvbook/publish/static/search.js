// Show the results of the query in the address, each with the sentence that best matches it.
(async () => {
  const MOST = 50;
  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const query = new URLSearchParams(location.search).get("q") ?? "";
  for (const field of document.querySelectorAll("input[name=q]")) field.value = query;
  if (!query.trim()) return document.querySelector(".bd-search-container input").focus();

  const { wanted, found } = rank(query);
  const isWanted = (word) => wanted.some((forms) => forms.has(stem(word)));

  // Text with its matches marked, and its formulas left for MathJax.
  const marked = (text) =>
    text.split(FORMULA).flatMap((piece, i) => {
      if (i % 2) return element("span", { className: "math", textContent: piece });
      return piece
        .split(new RegExp(`(${WORD.source})`, "u"))
        .map((w) => (isWanted(w) ? element("span", { className: "highlighted", textContent: w }) : w));
    });

  function excerpt({ sentences, code }) {
    const weight = (text) =>
      wanted.filter((forms) => hasAll(stems(text), [forms])).length + hasPhrase(stems(text), wanted);
    const best = [...sentences, ...code].reduce((a, b) => (weight(b) > weight(a) ? b : a), sentences[0] ?? "");
    const next = sentences.includes(best) && best.length < 100 && sentences[sentences.indexOf(best) + 1];
    return next ? `${best} ${next}` : best;
  }

  for (const entry of found.slice(0, MOST)) {
    const matches = [entry.heading, ...entry.sentences, ...entry.code].flatMap(words).filter(isWanted);
    // Sphinx marks a word inside other words too, so leave out the shortest.
    const highlight = [...new Set(matches.filter((word) => !/^\w\w?$/.test(word)))];
    highlight.sort((a, b) => b.length - a.length); // so that "steps" is marked before "step"
    const search = new URLSearchParams({ highlight: highlight.join(" ") });
    const link = element("a", { href: `${entry.page}.html?${search}#${entry.anchor}` });
    const context = element("p", { className: "context" });
    const item = element("li");
    link.append(...marked(entry.heading));
    context.append(...marked(excerpt(entry)));
    item.append(link, element("small", { textContent: entry.kind === "page" ? "" : entry.title }), context);
    document.querySelector("#search-results ul").append(item);
  }
  await MathJax.startup.promise;
  await MathJax.typesetPromise([...document.querySelectorAll("#search-results .math")]);
  const count = found.length === 1 ? "One section matches" : `${found.length} sections match`;
  document.querySelector("#search-results [role=status]").textContent = found.length
    ? `${count}${found.length > MOST ? `; these are the best ${MOST}` : ""}.`
    : "Nothing matches. Try fewer words, or look in the glossary.";
})();
