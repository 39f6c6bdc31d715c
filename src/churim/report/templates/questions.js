const table = document.getElementById("questions");

table.addEventListener("click", ({ target }) => {
  if (target.tagName !== "BUTTON") return;
  if (target.closest("th")) sortBy(target.closest("th"));
  else toggle(target);
});

function toggle(button) {
  const detail = button.closest("tr").nextElementSibling;
  // Details wait in a template, so that a long report opens quickly.
  const waiting = detail.querySelector("template");
  waiting?.replaceWith(waiting.content);
  detail.hidden = !detail.hidden;
  button.setAttribute("aria-expanded", !detail.hidden);
}

function sortBy(heading) {
  const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  // An answer that was never found ranks last.
  const value = (body) => body.rows[0].cells[heading.cellIndex].textContent.replace(/^–$/, "999999");
  const { compare } = new Intl.Collator(undefined, { numeric: true });
  table.append(...[...table.tBodies].sort((a, b) => direction * compare(value(a), value(b))));
}
