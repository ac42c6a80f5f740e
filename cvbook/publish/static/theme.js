// Mend three habits of the theme.

// A click on a solution's title unfolds it, so the title cannot also be a link.
for (const link of document.querySelectorAll(".dropdown > .admonition-title a")) {
  link.replaceWith(...link.childNodes);
}

// The contents open where they were left, even if this chapter is then out of sight.
addEventListener("load", () => {
  const contents = document.querySelector(".bd-sidebar-primary");
  const chapter = contents?.querySelector(".current > a");
  if (!chapter) return;
  const { top, bottom } = chapter.getBoundingClientRect();
  if (top < 0 || bottom > innerHeight) contents.scrollTop += top - innerHeight / 3;
});

// Paper is white, whatever the theme.
addEventListener("beforeprint", () => {
  const { dataset } = document.documentElement;
  const { theme } = dataset;
  dataset.theme = "light";
  addEventListener("afterprint", () => (dataset.theme = theme), { once: true });
});
