// Highlights the number, bar or cell that filters the sentence list.
kgner.extensions.errors = ({ element, state }) => ({
  drawn: () => {
    for (const filter of element.querySelectorAll(".filter")) {
      const { facet, value } = JSON.parse(filter.dataset.set);
      filter.classList.toggle("selected", facet === state.facet && value === state.value);
    }
  },
});
