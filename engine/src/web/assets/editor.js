// The SPARQL editor of `quadrat serve`. Runs the query on Ctrl+Enter, and while it is typed lists the
// indexed endpoints that can answer it. Data from the server is inserted as text, never as HTML.

const MAX_ROWS = 200;
const [form, query, sources, count, found] = ["editor", "query", "sources", "count", "found"].map((id) =>
  document.getElementById(id),
);
let timer;
let pendingRequest;

function endpointRow({ url, title, page, certain }) {
  const tr = document.createElement("tr");
  const [name, verdict] = [tr.insertCell(), tr.insertCell()];
  name.append(Object.assign(document.createElement("a"), { href: page, textContent: title }));
  name.append(Object.assign(document.createElement("small"), { textContent: url === title ? "" : url }));
  verdict.textContent = certain ? "has its terms" : "may have them";
  return tr;
}

async function listEndpoints() {
  pendingRequest?.abort();
  pendingRequest = new AbortController();
  try {
    const body = new URLSearchParams({ query: query.value });
    const { indexed, endpoints, error } = await (await fetch("sources", { method: "POST", body, signal: pendingRequest.signal })).json();
    count.textContent = error ?? `${endpoints.length} of ${indexed}, by their classes and properties`;
    found.replaceChildren(...(endpoints ?? []).slice(0, MAX_ROWS).map(endpointRow));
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
    timer = setTimeout(listEndpoints, 150);
  });
  listEndpoints();
}
