// Sorts and filters the table of endpoints on the report's overview. The URL's fragment keeps the filter.

const table = document.getElementById("endpoints");
const body = table.tBodies[0];
const headings = [...table.tHead.rows[0].cells];
const [words, state, shown] = ["words", "state", "shown"].map((id) => document.getElementById(id));
const rows = [...body.rows].map((element) => ({
  element,
  text: [...element.cells[0].children].map((part) => normalized(part.textContent)).join(" "),
  states: element.dataset.states.split(" "),
}));

/** The text in lower case and without accents. */
function normalized(text) {
  return text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
}

function filter() {
  const wanted = normalized(words.value).split(/\s+/);
  let count = 0;
  for (const { element, text, states } of rows) {
    const matches = wanted.every((word) => text.includes(word)) && (!state.value || states.includes(state.value));
    if (element.hidden === matches) element.hidden = !matches;
    count += matches;
  }
  shown.value = count === rows.length ? "" : `${count} of ${rows.length}`;
}

/** The first click sorts numbers descending and text ascending, and the next reverses. Unknown values stay last. */
function sort(heading, column) {
  const isNumeric = heading.matches(".number, [data-numeric]");
  const order = heading.getAttribute("aria-sort");
  const descends = order ? order === "ascending" : isNumeric;
  const keyOf = (cell) => {
    if (isNumeric) return "value" in cell.dataset ? Number(cell.dataset.value) : null;
    return cell.firstElementChild?.textContent ?? null;
  };
  const compare = isNumeric ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
  const keyed = rows.map(({ element }) => [keyOf(element.cells[column]), element]);
  keyed.sort(([a], [b]) =>
    a === null || b === null ? (a === null) - (b === null) : compare(a, b) * (descends ? -1 : 1),
  );
  body.replaceChildren();
  for (const [, element] of keyed) body.append(element);
  for (const other of headings) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descends ? "descending" : "ascending");
}

headings.forEach((heading, column) => {
  heading.querySelector("button").addEventListener("click", () => sort(heading, column));
});
for (const control of [words, state]) {
  control.addEventListener("input", filter);
  control.addEventListener("change", () => {
    filter();
    history.replaceState(null, "", `#${new URLSearchParams({ q: words.value, show: state.value })}`);
  });
}
const saved = new URLSearchParams(location.hash.slice(1));
words.value = saved.get("q") ?? "";
state.value = saved.get("show") ?? "";
filter();
