// Replace the open page of the site by the whole book: a cover, the contents and every page.
async ({ root, parts, title }) => {
  const key = (address) => address.pathname.split("/").pop().replace(".html", "");
  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const cover = element("div", { id: "print-cover" });
  const contents = element("div", { id: "print-contents" });
  cover.append(element("h1", { textContent: title }), element("p", { textContent: "cvbook" }));
  contents.append(element("h1", { textContent: "Contents" }));
  const articles = [];

  for (const [caption, pages] of parts) {
    if (caption) contents.append(element("h2", { textContent: caption }));
    for (const page of pages) {
      const address = new URL(`${page}.html`, root);
      const html = await (await fetch(address)).text();
      const article = new DOMParser().parseFromString(html, "text/html").querySelector("article");
      article.querySelectorAll(".headerlink").forEach((link) => link.remove());
      article.querySelectorAll(".dropdown").forEach((fold) => fold.classList.remove("dropdown"));
      for (const target of article.querySelectorAll("[id]")) target.id = `${key(address)}--${target.id}`;
      for (const image of article.querySelectorAll("img")) {
        image.src = new URL(image.getAttribute("src"), address);
      }
      for (const link of article.querySelectorAll("a[href]")) {
        const to = new URL(link.getAttribute("href"), address);
        if (to.origin !== address.origin) continue;
        if (to.pathname.endsWith(".html")) link.href = `#${key(to)}${to.hash.replace("#", "--")}`;
        else link.removeAttribute("href");
      }
      article.id = key(address);
      const entry = element("a", { href: `#${article.id}` });
      const name = page === "index" ? "Preface" : article.querySelector("h1").textContent;
      entry.append(element("span", { textContent: name }), element("span", { textContent: "000" }));
      contents.append(entry);
      articles.push(article);
    }
  }
  document.title = title;
  document.body.replaceChildren(cover, contents, ...articles);
  await MathJax.typesetPromise();
  await Promise.all([...document.images].map((image) => image.decode()));
  await document.fonts.ready;
}
