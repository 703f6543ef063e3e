// Submits the login form, and reloads on success, so that the URL's fragment still selects the page.
document.body.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);
document.querySelector("a[hreflang]").hash = location.hash;
document.querySelector("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  const [button, errorNotice] = ["button", "[role=alert]"].map((selector) => form.querySelector(selector));
  const messages = JSON.parse(form.dataset.messages);
  button.disabled = true;
  errorNotice.textContent = "";
  const response = await fetch(form.action, { method: "POST", body: new FormData(form) }).catch(() => null);
  if (response?.ok) return location.reload();
  errorNotice.textContent = messages[response?.status] ?? messages.unreachable;
  button.disabled = false;
  form.password.select();
});
