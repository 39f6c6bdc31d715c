const form = document.getElementById("search");
const status = document.getElementById("status");
const result = document.getElementById("result");
let running;

// A result is for the key that asked. Drop it, and any reply that is still on its way.
function clearResult() {
  running?.abort();
  result.replaceChildren();
  status.textContent = "";
}

form.key?.addEventListener("input", clearResult);

// A browser may keep the page as it was left, and show it again after Back.
addEventListener("pagehide", () => {
  clearResult();
  form.reset();
});

form.addEventListener("change", ({ target }) => {
  if (target.type === "number" && form.checkValidity()) form.requestSubmit();
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  running?.abort();
  const { signal } = (running = new AbortController());
  const body = { query: form.query.value, cutoff: {} };
  for (const input of form.querySelectorAll("[type=number]")) {
    if (input.value) ("cutoff" in input.dataset ? body.cutoff : body)[input.name] = input.valueAsNumber;
  }
  const headers = { "Content-Type": "application/json" };
  if (form.key) headers.Authorization = `Bearer ${form.key.value}`;
  status.textContent = "Searching…";
  try {
    const response = await fetch("inspect", { method: "POST", headers, body: JSON.stringify(body), signal });
    if (!response.ok) throw new Error((await response.json()).message);
    result.innerHTML = await response.text(); // the server has escaped every value
    status.textContent = result.firstElementChild.dataset.summary;
  } catch (error) {
    if (signal.aborted) return;
    result.replaceChildren();
    status.textContent = error.message;
  }
});
