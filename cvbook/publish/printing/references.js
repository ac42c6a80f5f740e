// Page numbers: a slot for each, filled in once a draft has shown where everything falls.
import { all, element } from "./dom.js";

let anchors = 0;

export const targetOf = (link) => document.getElementById(decodeURIComponent(link.hash.slice(1)));

// A section is on the page of its heading. Plain ids pass into the PDF unchanged.
export function anchor(target) {
  const place = target.matches("article, section") ? target.querySelector("h1, h2, h3, h4") : target;
  place.dataset.anchor ??= `place-${++anchors}`;
  return place.dataset.anchor;
}

// A link that will read as the number of the target's page.
export const folio = (target) => element("a", { className: "folio", href: `#${anchor(target)}` });

// Give every cross-reference a page, unless it is a citation or stays within its section.
export function citePages() {
  for (const link of all('a[href^="#"]:not(.folio)')) {
    const target = targetOf(link);
    if (!target) throw new Error(`nothing in the book is called ${link.hash}`);
    link.href = `#${anchor(target)}`;
    const near = link.closest("section:has(> h1, > h2)") === target.closest("section:has(> h2)");
    if (near || target.matches(".citation") || link.closest("nav, .admonition-title, dt.sig")) continue;
    const equation = /^\((.+)\)$/.exec(link.textContent);
    if (equation) link.textContent = `(${equation[1]},`;
    const opening = equation ? "\u00a0p.\u00a0" : "\u00a0(p.\u00a0";
    link.after(element("span", { className: "page" }, opening, folio(target), ")"));
  }
  for (const place of all("[data-anchor]")) place.id = place.dataset.anchor;
  for (const slot of all(".folio")) slot.textContent = "???";
}

// A slot that has held a number never narrows, so the pages cannot swing between two layouts.
export function numberPages(pages) {
  for (const slot of all(".folio")) {
    const width = slot.textContent === "???" ? 0 : slot.textContent.length;
    slot.textContent = String(pages[slot.hash.slice(1)]).padStart(width, "\u2007");
  }
}
