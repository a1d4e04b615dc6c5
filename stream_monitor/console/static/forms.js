// Sends the sign-in and verdict forms. They go as JSON, which no other site's form can send.

async function post(form, url, body) {
  const problem = form.querySelector(".problem");
  problem.textContent = "";
  form.inert = true;
  try {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch(url, { method: "POST", headers, body: JSON.stringify(body) });
    if (!response.ok) problem.textContent = (await response.json()).error;
    return response.ok;
  } catch {
    problem.textContent = "The console did not answer. Try again.";
    return false;
  } finally {
    form.inert = false;
  }
}

const login = document.getElementById("login");
login?.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (!(await post(login, "/login", { token: login.token.value }))) return;
  const next = new URL(new URLSearchParams(location.search).get("next") ?? "/", location.href);
  location.replace(next.origin === location.origin ? next : "/");
});

const answer = document.getElementById("answer");
if (answer) answer.by.value ||= localStorage.getItem("operator") ?? "";
answer?.addEventListener("submit", async (event) => {
  event.preventDefault();
  const { value: verdict, dataset } = event.submitter;
  if (dataset.ask && !confirm(dataset.ask)) return;
  const { duration, ...body } = Object.fromEntries(new FormData(answer));
  if (verdict === "shelve") body.duration = duration;
  localStorage.setItem("operator", body.by);
  if (await post(answer, "/api/feedback", { ...body, verdict })) answer.note.value = "";
});
// The second click of a double click is not a second verdict.
answer?.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.matches("button")) event.preventDefault();
});
