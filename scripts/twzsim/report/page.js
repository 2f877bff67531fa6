"use strict";

// A line or a region shows if it has the chosen values and contains the text.
function filter() {
  const chosen = [...document.querySelectorAll("#filters select")].filter((each) => each.value);
  const text = document.querySelector("#filters input").value.toLowerCase();
  for (const item of document.querySelectorAll("[data-at]")) {
    const at = JSON.parse(item.dataset.at);
    const fits = ({ name, value }) => at[name] == null || `=${at[name]}` === value;
    const own = (item.querySelector("summary") ?? item).textContent.toLowerCase();
    item.hidden = !chosen.every(fits) || !own.includes(text);
  }
}

// Empty cells go last either way.
function sort(heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.children) other.removeAttribute("aria-sort");
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const body = heading.closest("table").tBodies[0];
  const words = new Intl.Collator("en", { numeric: true });
  const compare = (one, other) => {
    const [a, b] = [one, other].map((line) => line.cells[heading.cellIndex]);
    if (!a.textContent || !b.textContent) return !a.textContent - !b.textContent;
    const numeric = a.dataset.n && b.dataset.n;
    return sign * (numeric ? a.dataset.n - b.dataset.n : words.compare(a.textContent, b.textContent));
  };
  for (const line of [...body.rows].sort(compare)) body.append(line);
}

function zoom(chosen) {
  const { start, width } = chosen.dataset;
  for (const box of chosen.parentElement.children) {
    const left = Math.max(0, (box.dataset.start - start) / width);
    const right = Math.min(1, (box.dataset.start - start) / width + box.dataset.width / width);
    box.hidden = right - left < 1e-4;
    box.style.left = `${100 * left}%`;
    box.style.width = `${100 * (right - left)}%`;
  }
}

document.querySelector("#filters").addEventListener("input", filter);
document.addEventListener("click", ({ target }) => {
  if (target.matches("th button")) sort(target.parentElement);
  if (target.matches(".flames button")) zoom(target);
});
filter(); // a browser may have kept the choices over a reload
