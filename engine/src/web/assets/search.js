// The report's search for the endpoints that use a class, a property or a vocabulary. Data from the
// index is inserted as text, never as HTML. Each term is [iri, kind, endpoint, count, endpoint, count, ...].

const PAGE_SIZE = 50;
const KINDS = ["class", "property", "vocabulary"];
const UNITS = ["instances", "triples"];
const { prefixes, endpoints, terms } = window.quadratTerms;
const [words, kind, shown, results, more] = ["words", "kind", "shown", "results", "more"].map((id) =>
  document.getElementById(id),
);
const lowerCaseIris = terms.map(([iri]) => iri.toLowerCase());
const namespaces = new Map(prefixes.map(([prefix, iri]) => [prefix, iri.replace(/^https?:/, "").toLowerCase()]));
let found = [];

function element(name, properties, ...children) {
  const node = Object.assign(document.createElement(name), properties);
  node.append(...children);
  return node;
}

function number(value) {
  return value.toLocaleString("en");
}

/** Expands a prefixed name, and drops the scheme, so that http: and https: both match. */
function toIriFragment(word) {
  const [, prefix, local] = word.match(/^([a-z]+):(.*)$/) ?? [];
  if (namespaces.has(prefix)) return namespaces.get(prefix) + local;
  return word.replace(/^<?https?:|>$/g, "");
}

/** A table of the endpoints that use a term, with the highest count first. */
function endpointTable([, kindOfTerm, ...uses]) {
  const pairs = Array.from({ length: uses.length / 2 }, (_, i) => [endpoints[uses[2 * i]], uses[2 * i + 1]]);
  const list = element("table", { className: "terms" });
  for (const [[title, url, page], count] of pairs.sort((a, b) => b[1] - a[1])) {
    const link = element("a", { href: `endpoints/${page}` }, title);
    const figure = count < 0 ? "" : `${number(count)} ${UNITS[kindOfTerm]}`;
    list.append(element("tr", {}, element("td", {}, link, element("small", {}, url === title ? "" : url)), element("td", {}, figure)));
  }
  return list;
}

function result(term, isOpen) {
  const [iri, kindOfTerm] = term;
  const count = term.length / 2 - 1;
  const localNameStart = iri.search(/[^#/]*$/);
  const summary = element(
    "summary",
    {},
    element("span", { className: "iri" }, iri.slice(0, localNameStart), element("b", {}, iri.slice(localNameStart))),
    element("span", { className: "badge" }, KINDS[kindOfTerm]),
    element("span", { className: "count" }, `${number(count)} endpoint${count === 1 ? "" : "s"}`),
  );
  const details = element("details", { open: isOpen }, summary);
  const fill = () => details.open && details.children.length === 1 && details.append(endpointTable(term));
  details.addEventListener("toggle", fill);
  fill();
  return details;
}

function showMore() {
  const from = results.children.length;
  const hasQuery = words.value.trim() !== "";
  results.append(...found.slice(from, from + PAGE_SIZE).map((term, i) => result(term, hasQuery && from + i === 0)));
  more.hidden = results.children.length === found.length;
}

/** Lists the matching terms by use, starting with those whose local name is the last search word. */
function search() {
  const wanted = words.value.trim().toLowerCase().split(/\s+/).map(toIriFragment);
  const last = wanted.at(-1);
  const [exactMatches, others] = [[], []];
  lowerCaseIris.forEach((iri, i) => {
    if ((kind.value && terms[i][1] !== Number(kind.value)) || !wanted.every((word) => iri.includes(word))) return;
    const isExactMatch = last && iri.endsWith(last) && /[#/:]/.test(iri.at(-last.length - 1) ?? ":");
    (isExactMatch ? exactMatches : others).push(terms[i]);
  });
  found = exactMatches.concat(others);
  shown.value = `${number(found.length)} term${found.length === 1 ? "" : "s"}`;
  results.replaceChildren();
  showMore();
}

function restore() {
  const saved = new URLSearchParams(location.hash.slice(1));
  words.value = saved.get("q") ?? words.value;
  kind.value = saved.get("kind") ?? kind.value;
  search();
}

function save() {
  history.replaceState(null, "", `#${new URLSearchParams({ kind: kind.value, q: words.value })}`);
}

words.addEventListener("input", search);
words.addEventListener("change", save);
kind.addEventListener("change", () => {
  search();
  save();
});
more.addEventListener("click", showMore);
window.addEventListener("hashchange", restore);
restore();
