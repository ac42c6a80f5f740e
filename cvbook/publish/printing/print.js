// Set the whole book in the open page: a title page, the contents, every chapter and the index.
import { chapter } from "./chapters.js";
import { all, element, words } from "./dom.js";
import { fit } from "./fitting.js";
import { dropRepeats, index } from "./index.js";
import { anchor, citePages, folio, numberPages } from "./references.js";

const copy = (heading) => heading.cloneNode(true).childNodes;
const entry = (heading, children = []) => ({ title: words(heading), place: anchor(heading), children });

function titlePage(title, author, picture) {
  const lines = [element("h1", {}, title), element("p", {}, author)];
  return element("header", {}, ...lines, picture ? element("img", { src: picture.src, alt: picture.alt }) : "");
}

function contents(parts) {
  const line = (className, heading) => {
    const name = element("a", { href: `#${(heading.id ||= anchor(heading))}` }, ...copy(heading));
    return element("p", { className }, name, folio(heading));
  };
  const list = element("nav", {});
  for (const [caption, articles] of parts) {
    if (caption) list.append(element("p", { className: "part" }, caption));
    for (const article of articles) {
      list.append(line("chapter", article.querySelector("h1")));
      list.append(...all("h2:has(.section-number)", article).map((h2) => line("section", h2)));
    }
  }
  return element("article", { id: "book-contents" }, element("h1", {}, "Contents"), list);
}

// Returns the outline: its entries' titles, places and children.
export async function compose({ title, author, pages }) {
  const preface = await chapter("index");
  preface.querySelector("h1").textContent = "Preface";
  const parts = [["", [preface]]];
  for (const [caption, names] of pages) {
    const articles = await Promise.all(names.map(chapter));
    articles[0].prepend(element("p", { className: "part" }, caption));
    parts.push([caption, articles]);
  }
  document.title = title;
  document.body.append(...parts.flatMap(([, articles]) => articles));
  parts.push(["", [document.body.appendChild(index())]]);
  const front = contents(parts);
  document.body.prepend(titlePage(title, author, preface.querySelector("img")), front);

  const outline = [["", [front]], ...parts].flatMap(([caption, articles]) => {
    const children = articles.map((article) =>
      entry(article.querySelector("h1"), all("h2", article).map((heading) => entry(heading))),
    );
    return caption ? { title: caption, place: children[0].place, children, part: true } : children;
  });
  citePages();
  // The PDF records a place only if something links to it.
  const places = all("[data-anchor]").map(({ id }) => element("a", { href: `#${id}` }));
  front.prepend(element("div", { hidden: true }, ...places));

  await MathJax.typesetPromise();
  await Promise.all([...document.images].map((image) => image.decode()));
  await Promise.all([...document.fonts].map((font) => font.load().catch(() => {})));
  fit();
  return outline;
}

export function number(pages) {
  numberPages(pages);
  dropRepeats();
}

// Replace the book by sheets that hold only its running heads and page numbers.
export function runningHeads(heads) {
  const sheets = heads.map((head, i) => {
    const number = element("span", {}, i ? String(i + 1) : "");
    const line = element("p", { className: head ? "head" : "foot" }, number, element("i", {}, head));
    return element("div", { className: "sheet" }, line);
  });
  document.body.replaceChildren(...sheets);
}
