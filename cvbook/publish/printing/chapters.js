// Turn a page of the site into a chapter on paper.
import { all, element } from "./dom.js";

const SCREEN_ONLY = "script, button, .headerlink, .toctree-wrapper, details.hide, .tag_check";
const key = (address) => address.pathname.split("/").pop().replace(".html", "");

// All pages share one document, so each id takes the name of its page.
function relink(article, address) {
  for (const target of all("[id]", article)) target.id = `${key(address)}--${target.id}`;
  article.id = key(address);
  for (const image of all("img", article)) image.src = new URL(image.getAttribute("src"), address);
  for (const link of all("a[href]", article)) {
    const to = new URL(link.getAttribute("href"), address);
    if (to.origin !== address.origin) continue;
    if (to.pathname.endsWith(".html")) link.href = `#${key(to)}${to.hash.replace("#", "--")}`;
    else link.replaceWith(...link.childNodes);
  }
}

function unfold(article) {
  for (const summary of all("summary", article)) {
    summary.replaceWith(element("p", { className: "admonition-title" }, ...summary.childNodes));
  }
  for (const fold of all("details", article)) {
    fold.replaceWith(element("div", { id: fold.id, className: fold.className }, ...fold.childNodes));
  }
}

// A cell shows a figure and its caption as two outputs. One box keeps them on one page.
function joinCaptions(article) {
  for (const caption of all(".cv-caption", article)) {
    const output = caption.closest(".cell_output > *");
    const figure = element("figure", {}, output.previousElementSibling ?? "");
    output.replaceWith(figure);
    figure.append(output);
  }
}

function stateSettings(article) {
  for (const still of all(".cv-explorer", article)) {
    const settings = JSON.parse(still.dataset.controls).map(
      ({ label, readouts, start }) => `${label}: ${readouts[start]}`,
    );
    still.append(element("p", { className: "settings" }, `Shown at ${settings.join("; ")}`));
    delete still.dataset.frames;
  }
}

// Only a drawing that is part of the page can use the book's fonts.
async function inlineDrawings(article) {
  for (const image of all('img[src$=".svg"]', article)) {
    const text = await (await fetch(image.src)).text();
    const drawing = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
    drawing.setAttribute("role", "img");
    drawing.setAttribute("aria-label", image.alt);
    image.replaceWith(drawing);
  }
}

export async function chapter(page) {
  const address = new URL(`../${page}.html`, location);
  const response = await fetch(address);
  if (!response.ok) throw new Error(`the site has no ${page}.html`);
  const source = new DOMParser().parseFromString(await response.text(), "text/html");
  const article = source.querySelector("article");
  for (const unwanted of all(SCREEN_ONLY, article)) unwanted.remove();
  for (const cell of all(".cell", article)) if (!cell.children.length) cell.remove();
  for (const image of all("img", article)) image.loading = "eager";
  for (const number of all(".section-number", article)) {
    number.textContent = number.textContent.replace(/\.\s*$/, " ");
  }
  relink(article, address);
  unfold(article);
  joinCaptions(article);
  stateSettings(article);
  await inlineDrawings(article);
  return article;
}
