// Drives the explorables that contrastive_theory.display.static writes into a page.
function startExplorable(form) {
  const picture = form.querySelector("img");
  const controls = [...form.querySelectorAll(".control")].map((row) => ({
    row,
    texts: JSON.parse(row.dataset.texts),
  }));
  let data;

  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    data ??= JSON.parse(form.querySelector("script").textContent);
    let frame = 0;
    for (const { row, texts } of controls) {
      const input = row.querySelector("input[type=range], input:checked");
      const index = Number(input.value);
      frame = frame * texts.length + index;
      if (input.type === "range") {
        input.setAttribute("aria-valuetext", texts[index]);
        row.querySelector("output").textContent = texts[index];
      }
    }
    const svg = data.frames[frame].map((piece) => data.pieces[piece]).join("");
    picture.src = "data:image/svg+xml," + encodeURIComponent(svg);
  });
  // The theme turns the page on an arrow key, and here the arrows belong to the controls.
  form.addEventListener("keydown", (event) => event.stopPropagation());
}

document.addEventListener("DOMContentLoaded", () => {
  document.querySelectorAll("form.explorable").forEach(startExplorable);
});
