// Give each stored explorer its sliders. The last slider's frames are next to each other.
for (const explorer of document.querySelectorAll(".cv-explorer")) {
  const frames = explorer.dataset.frames.split(" ");
  const picture = explorer.querySelector("img");
  const sliders = [];

  for (const { label, readouts, start } of JSON.parse(explorer.dataset.controls)) {
    const row = document.createElement("label");
    const name = Object.assign(document.createElement("span"), { textContent: label });
    const readout = document.createElement("output");
    const slider = Object.assign(document.createElement("input"), {
      type: "range",
      max: readouts.length - 1,
      value: start,
      autocomplete: "off", // or Back restores the thumb, and not the picture
    });
    const describe = () => {
      readout.textContent = readouts[slider.value];
      slider.setAttribute("aria-valuetext", readout.textContent);
    };
    slider.addEventListener("input", () => {
      describe();
      picture.src = frames[sliders.reduce((i, s) => i * (Number(s.max) + 1) + Number(s.value), 0)];
    });
    // The theme turns the page on the arrow keys.
    slider.addEventListener("keydown", (event) => event.stopPropagation());
    describe();
    sliders.push(slider);
    row.append(name, slider, readout);
    picture.before(row);
  }
}
