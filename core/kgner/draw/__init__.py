"""Pure renderers, for notebooks, exports and the app: HTML, figures and tables."""
