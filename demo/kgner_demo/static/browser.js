// Shared by all pages: browser storage, the language, navigation and HTTP requests.
kgner.createRandomId = () => [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
kgner.user = window.gradio_config?.username ?? null;

// Reads `name` from localStorage or sessionStorage, or writes it if `value` is given. Keys are scoped to the logged-in user.
kgner.accessStorage = (storageName, name, value) => {
  const key = kgner.user ? `kgner.${name}@${kgner.user}` : `kgner.${name}`;
  try {
    if (value === undefined) return JSON.parse(window[storageName].getItem(key));
    window[storageName].removeItem(key); // so that a write over the quota leaves no stale value
    window[storageName].setItem(key, JSON.stringify(value));
  } catch {
    // storage is disabled or full
  }
  return value;
};
kgner.sessionKey = kgner.accessStorage("localStorage", "visitor") ?? kgner.accessStorage("localStorage", "visitor", kgner.createRandomId());
kgner.tabId = kgner.createRandomId();
const defaultLanguage = new URLSearchParams(location.search).get("language") ?? navigator.language; // the login page sets the query
kgner.language = kgner.accessStorage("localStorage", "language") ?? (defaultLanguage.toLowerCase().startsWith("zh") ? "zh" : "en");
kgner.translate = (key, values = {}) => kgner.strings[kgner.language][key].replace(/\{(\w+)\}/g, (_, name) => values[name]);

kgner.createElement = (tag, properties, ...children) => {
  const { dataset, ...nodeProperties } = properties;
  const node = Object.assign(document.createElement(tag), nodeProperties);
  Object.assign(node.dataset, dataset);
  node.append(...children.filter(Boolean));
  return node;
};

kgner.getCurrentPageName = () => /^#(annotate|train|errors|compare|files)(\?|$)/.exec(location.hash)?.[1] ?? "tag";
kgner.markCurrentPage = () => {
  const name = (document.documentElement.dataset.page = kgner.getCurrentPageName());
  for (const link of document.querySelectorAll(".masthead nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
};
// The query of a link is applied once and then removed, so that a reload keeps later changes.
kgner.openCurrentPage = (fields) => {
  kgner.markCurrentPage();
  const page = kgner.pages[kgner.getCurrentPageName()];
  if (!page) return;
  const query = /\?(.*)/.exec(location.hash)?.[1];
  page.open(query ? Object.fromEntries(new URLSearchParams(query)) : fields);
  if (query) history.replaceState(null, "", `${location.pathname}${location.search}#${kgner.getCurrentPageName()}`);
};
kgner.navigateTo = (page, fields) => {
  history.pushState(null, "", `${location.pathname}${location.search}#${page}`);
  kgner.openCurrentPage(fields);
  scrollTo(0, 0);
};
addEventListener("hashchange", () => kgner.openCurrentPage());
kgner.markCurrentPage();

// Inside a Space's frame, the Hub supplies the headers that carry the user's ZeroGPU quota.
const requestQuotaHeaders = () => new Promise((resolve) => {
  if (!window.supports_zerogpu_headers) return resolve({});
  const channel = new MessageChannel();
  channel.port1.onmessage = ({ data }) => resolve(data ?? {});
  setTimeout(resolve, 2000, {});
  window.parent.postMessage("zerogpu-headers", "https://huggingface.co", [channel.port2]);
});

// Resolves to the parsed response, or to `{ problem }`. If `unreached` is set, the request may be resent.
kgner.postRequest = async (url, body) => {
  const isForm = body instanceof FormData;
  const headers = isForm ? {} : { "Content-Type": "application/json", ...(await requestQuotaHeaders()) };
  const replaceLoneSurrogates = (_, value) => (typeof value === "string" ? (value.toWellFormed?.() ?? value) : value);
  try {
    const response = await fetch(url, { method: "POST", headers, body: isForm ? body : JSON.stringify(body, replaceLoneSurrogates) });
    const { ok, status } = response;
    if (ok) return await response.json();
    if (status === 401) return { problem: kgner.translate("signed_out"), unreached: true };
    if (status <= 500 && status !== 429) return { problem: kgner.translate(status === 413 ? "too_large" : "rejected", { status }), refused: true };
  } catch {
    // the network is down
  }
  return { problem: kgner.translate("unreached"), unreached: true };
};
