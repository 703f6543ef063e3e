// The page header: navigation links, and the language and theme toggles, which are persisted in localStorage.
kgner.initMasthead = (element) => {
  const refreshWikipediaStatus = kgner.initWikipediaStatus(element);
  const applyLanguage = () => {
    for (const header of element.querySelectorAll(".masthead")) header.hidden = header.lang !== kgner.language;
    document.documentElement.lang = kgner.language;
    refreshWikipediaStatus();
  };
  for (const link of kgner.user ? element.querySelectorAll(".sign-out") : []) {
    link.hidden = false;
    link.firstChild.textContent = kgner.user;
  }
  const isDark = kgner.accessStorage("localStorage", "dark");
  if (typeof isDark === "boolean") document.body.classList.toggle("dark", isDark);
  element.addEventListener("click", ({ target }) => {
    if (target.closest("[data-theme]")) kgner.accessStorage("localStorage", "dark", document.body.classList.toggle("dark"));
    if (!target.closest("[data-language]")) return;
    kgner.language = kgner.accessStorage("localStorage", "language", kgner.language === "zh" ? "en" : "zh");
    applyLanguage();
    kgner.openCurrentPage();
  });
  applyLanguage();
  kgner.markCurrentPage();
};
