// Finds the endpoints that use a term. All that comes from the index is set as text.

const PAGE = 50;
const KINDS = ["class", "property", "vocabulary"];
const UNITS = ["instances", "triples"];
const { prefixes, endpoints, terms } = window.quadratTerms;
const [words, kind, shown, results, more] = ["words", "kind", "shown", "results", "more"].map((id) =>
  document.getElementById(id),
);
const lowered = terms.map(([iri]) => iri.toLowerCase());
const namespaces = new Map(prefixes.map(([prefix, iri]) => [prefix, iri.replace(/^https?:/, "").toLowerCase()]));
let found = [];

function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

function number(value) {
  return value.toLocaleString("en");
}

/** A word as it would stand in an IRI, by either scheme. */
function expanded(word) {
  const [, prefix, local] = word.match(/^([a-z]+):(.*)$/) ?? [];
  if (namespaces.has(prefix)) return namespaces.get(prefix) + local;
  return word.replace(/^<?https?:|>$/g, "");
}

function users([, kindOfTerm, ...uses]) {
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
  const cut = iri.search(/[^#/]*$/);
  const summary = element(
    "summary",
    {},
    element("span", { className: "iri" }, iri.slice(0, cut), element("b", {}, iri.slice(cut))),
    element("span", { className: "badge" }, KINDS[kindOfTerm]),
    element("span", { className: "count" }, `${number(count)} endpoint${count === 1 ? "" : "s"}`),
  );
  const details = element("details", { open: isOpen }, summary);
  const fill = () => details.open && details.children.length === 1 && details.append(users(term));
  details.addEventListener("toggle", fill);
  fill();
  return details;
}

function showMore() {
  const from = results.children.length;
  const isAsked = words.value.trim() !== "";
  results.append(...found.slice(from, from + PAGE).map((term, i) => result(term, isAsked && from + i === 0)));
  more.hidden = results.children.length === found.length;
}

/** The terms that end with the last word come first, and within each part the most used. */
function search() {
  const wanted = words.value.trim().toLowerCase().split(/\s+/).map(expanded);
  const last = wanted.at(-1);
  const [named, others] = [[], []];
  lowered.forEach((iri, i) => {
    if ((kind.value && terms[i][1] !== Number(kind.value)) || !wanted.every((word) => iri.includes(word))) return;
    const isNamed = last && iri.endsWith(last) && /[#/:]/.test(iri.at(-last.length - 1) ?? ":");
    (isNamed ? named : others).push(terms[i]);
  });
  found = named.concat(others);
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
