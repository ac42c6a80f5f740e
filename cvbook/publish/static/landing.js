// A search result opens at its section. Scroll on if none of the marked words is in sight there.
if (new URLSearchParams(location.search).has("highlight")) {
  addEventListener("load", async () => {
    await window.MathJax?.startup?.promise;
    await document.fonts.ready;
    await new Promise((marked) => setTimeout(marked, 20)); // Sphinx marks them on a timer
    const target = document.getElementById(decodeURIComponent(location.hash.slice(1)));
    if (!target) return;
    target.scrollIntoView({ behavior: "instant" });
    const marks = [...target.closest("section, dl").querySelectorAll(".highlighted")];
    const first = marks.find((mark) => !mark.closest("details, .toggle-hidden"));
    if (first?.getBoundingClientRect().bottom > innerHeight) {
      first.scrollIntoView({ behavior: "instant", block: "center" });
    }
  });
}
