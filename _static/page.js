document.addEventListener("DOMContentLoaded", () => {
  // A browser shows a notebook as raw JSON unless its link asks for a download.
  for (const link of document.querySelectorAll('a[href*="downloads/"]')) link.download = "";

  // Names for the theme's controls that have only an icon.
  const name = (selector, text) =>
    document.querySelectorAll(selector).forEach((control) => control.setAttribute("aria-label", text));
  name(".bd-sidenav summary", "Show or hide these pages");
  name(".btn-notebook-button", "Download the notebook");
  // The bibliography is marked as a list, but its entries are not marked as items.
  for (const entry of document.querySelectorAll(".citation-list > *")) entry.setAttribute("role", "listitem");

  // A line may break after a formula, and leave a full stop alone on the next.
  for (const formula of document.querySelectorAll("span.math")) {
    const text = formula.nextSibling;
    const tail = text instanceof Text && /^[^\s\w]+\w*/.exec(text.data);
    if (!tail) continue;
    const joined = Object.assign(document.createElement("span"), { className: "unbroken" });
    text.splitText(tail[0].length);
    formula.before(joined);
    joined.append(formula, text);
  }
});

// Whatever scrolls sideways must be within reach of the keyboard, and must show that it goes on.
window.addEventListener("load", async () => {
  await window.MathJax?.startup?.promise;
  const boxes = document.querySelectorAll(".bd-article :is(pre, table, .text_html, span.math, div.math mjx-container)");
  const fade = (box) => box.classList.toggle("goes-on", box.scrollWidth - box.clientWidth - box.scrollLeft > 3);
  const measure = () => {
    // All the measuring comes first, so that the page is laid out only once.
    const wide = [...boxes].filter((box) => box.scrollWidth > box.clientWidth);
    for (const box of wide) box.tabIndex = 0;
    [...wide, ...document.querySelectorAll(".goes-on")].forEach(fade);
  };
  for (const box of boxes) box.addEventListener("scroll", () => fade(box));
  new ResizeObserver(measure).observe(document.querySelector(".bd-article") ?? document.body);
});
