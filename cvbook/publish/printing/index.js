// The index: the glossary's terms, the named theorems and algorithms, and the library's names.
import { all, element, words } from "./dom.js";
import { anchor, folio, targetOf } from "./references.js";

const ASIDES = ".part, .admonition-learning-goals, .exercise, .solution, .cell, a";
const prose = (selector, scope) => all(selector, scope).filter((node) => !node.closest(ASIDES));
const plain = (text) => ` ${text.toLowerCase().replace(/[^\p{L}\p{N}∞]+/gu, " ").replace(/s\b/g, "")} `;
const mentions = (nodes, name) => nodes.filter((node) => plain(words(node)).includes(plain(name)));

// Mark the words themselves, since their paragraph may have begun on the page before.
function pinpoint(node, name) {
  const walker = document.createTreeWalker(node, NodeFilter.SHOW_TEXT);
  while (node.matches("p") && walker.nextNode()) {
    const text = walker.currentNode;
    if (!plain(text.data).includes(plain(name))) continue;
    const start = text.data.toLowerCase().indexOf(name.toLowerCase().split(/[^\p{L}]/u)[0]);
    const rest = text.splitText(Math.max(start, 0));
    const word = element("span", {});
    rest.splitText(/^\s*\S*/.exec(rest.data)[0].length).before(word);
    word.append(rest);
    return word;
  }
  return node;
}

// The book sets a term in italics where it defines it. Failing that, a heading or a first use serves.
function explanation(names, scope) {
  const shorter = names.filter((name) => name.includes(" ")).map((name) => name.replace(/ \S+$/, ""));
  const tries = [["em", names], ["h2, h3", names], ["em", shorter], ["strong, h1", names], ["p, div.math", names]];
  for (const [selector, candidates] of tries) {
    for (const name of candidates) {
      const [found] = mentions(prose(selector, scope), name);
      if (found) return pinpoint(found, name);
    }
  }
  return scope;
}

// Each entry of the glossary is also pointed at the very place.
function terms() {
  const headings = prose("article :is(h1, h2)");
  const italics = prose("article:not(#api, #bibliography) em");
  return all("#glossary td:first-child a").flatMap((link) => {
    const names = words(link).split(/, (?=[A-Z]+$)/);
    const main = explanation(names, targetOf(link));
    main.id ||= anchor(main);
    link.href = `#${main.id}`;
    const home = main.closest("article");
    const defined = (name) => italics.filter((italic) => plain(words(italic)) === plain(name));
    const also = names
      .flatMap((name) => [...mentions(headings, name), ...defined(name)])
      .filter((place) => place.closest("article") !== home);
    return names.map((name) => ({ name, main, also }));
  });
}

function results() {
  return all(".proof > .admonition-title").flatMap((title) => {
    const name = /\((?:The |An? )?(.+)\)$/.exec(words(title))?.[1];
    const kind = words(title).split(" ")[0].toLowerCase();
    if (!name) return [];
    const note = name.toLowerCase().includes(kind) ? "" : ` (${kind})`;
    return { name: name[0].toUpperCase() + name.slice(1) + note, main: title };
  });
}

// A name is explained in the reference. The first use in each chapter's text is listed too.
function libraryNames() {
  const uses = prose("article:not(#api) p code");
  return all("#api dt.sig[id]").map((main) => {
    const name = words(main.querySelector(".sig-name"));
    const owner = main.parentElement.parentElement.closest("dl.py")?.querySelector(".sig-name");
    if (owner) return { name, main, code: true, note: ` (${words(owner)})` };
    // A name such as "load" or "show" is also an ordinary variable, so it counts only if called.
    const matching = uses.filter((use) => {
      const [, used, call] = /^(?:cvbook\.)?(\w*)(\()?/.exec(words(use));
      return used === name && (call || /[A-Z_]/.test(name));
    });
    const firsts = new Map(matching.reverse().map((use) => [use.closest("article"), use]));
    return { name, main, code: true, also: [...firsts.values()] };
  });
}

function line({ name, main, also = [], code = false, note = "" }) {
  const inOrder = (a, b) => (a.compareDocumentPosition(b) & Node.DOCUMENT_POSITION_FOLLOWING ? -1 : 1);
  const pages = [...new Set([main, ...also])].sort(inOrder).map((place) => {
    return element(place === main ? "b" : "span", { className: "locator" }, folio(place));
  });
  return element("p", {}, element(code ? "code" : "span", {}, name), note, ...pages);
}

export function index() {
  const glossary = terms();
  const unlisted = results().filter(({ main }) => !glossary.some((term) => main.contains(term.main)));
  const entries = [...glossary, ...unlisted, ...libraryNames()];
  const sortKey = ({ name }) => name.replace(/^[^\p{L}]+/u, "");
  entries.sort((a, b) => sortKey(a).localeCompare(sortKey(b), "en"));
  const columns = element("div", { className: "columns" });
  for (const [letter, group] of Map.groupBy(entries, (entry) => sortKey(entry)[0].toUpperCase())) {
    columns.append(element("div", { className: "letter" }, letter), ...group.map(line));
  }
  const note = "A bold number is the page that explains the entry. Names in the library are set as code.";
  const heading = element("h1", {}, "Index");
  return element("article", { id: "book-index" }, heading, element("p", {}, note), columns);
}

// Two places of one entry may fall on one page.
export function dropRepeats() {
  for (const entry of all("#book-index .columns p")) {
    const seen = new Set();
    for (const locator of [...all("b.locator", entry), ...all("span.locator", entry)]) {
      locator.hidden = seen.has(words(locator));
      seen.add(words(locator));
    }
  }
}
