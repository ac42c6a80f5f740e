// A phone shows a figure at half size. A tap on it, or on its button, shows it at full size.
for (const image of document.querySelectorAll(".cell_output img, article figure img")) {
  const frame = Object.assign(document.createElement("div"), { className: "cv-picture" });
  const button = Object.assign(document.createElement("button"), {
    className: "cv-enlarge",
    textContent: "Enlarge",
  });
  const toggle = (across) => {
    button.textContent = frame.classList.toggle("cv-large") ? "Fit to screen" : "Enlarge";
    frame.scrollLeft = across * frame.scrollWidth - frame.clientWidth / 2;
  };
  button.addEventListener("click", () => toggle(0));
  image.addEventListener("click", (event) => {
    if (button.offsetWidth) toggle(event.offsetX / image.width);
  });
  (image.closest("a") ?? image).replaceWith(frame, button);
  frame.append(image);
}
