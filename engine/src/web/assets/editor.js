// Runs the query on Ctrl+Enter, and lists the endpoints that can answer it. All of that is set as text.

const SHOWN = 200;
const [form, query, sources, count, found] = ["editor", "query", "sources", "count", "found"].map((id) =>
  document.getElementById(id),
);
let timer;
let asking;

function row({ url, title, page, certain }) {
  const made = document.createElement("tr");
  const [name, verdict] = [made.insertCell(), made.insertCell()];
  name.append(Object.assign(document.createElement("a"), { href: page, textContent: title }));
  name.append(Object.assign(document.createElement("small"), { textContent: url === title ? "" : url }));
  verdict.textContent = certain ? "has its terms" : "may have them";
  return made;
}

async function list() {
  asking?.abort();
  asking = new AbortController();
  try {
    const body = new URLSearchParams({ query: query.value });
    const { indexed, endpoints, error } = await (await fetch("sources", { method: "POST", body, signal: asking.signal })).json();
    count.textContent = error ?? `${endpoints.length} of ${indexed}, by their classes and properties`;
    found.replaceChildren(...(endpoints ?? []).slice(0, SHOWN).map(row));
    sources.hidden = false;
  } catch (error) {
    if (error.name !== "AbortError") sources.hidden = true;
  }
}

query.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});
if (sources) {
  query.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(list, 150);
  });
  list();
}
