// The GraphQL explorer of `quadrat serve`. Sends the query, and shows the response as text.

const [form, query, variables, answer] = ["explorer", "query", "variables", "answer"].map((id) => document.getElementById(id));

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const body = JSON.stringify({ query: query.value, variables: variables.value });
  try {
    const response = await fetch("graphql", { method: "POST", headers: { "Content-Type": "application/json" }, body });
    answer.textContent = JSON.stringify(await response.json(), null, 2);
  } catch (error) {
    answer.textContent = `The server did not answer: ${error.message}`;
  }
});
form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});
for (const example of form.querySelectorAll("[data-query]")) {
  example.addEventListener("click", (event) => {
    event.preventDefault();
    query.value = example.dataset.query;
    form.requestSubmit();
  });
}
