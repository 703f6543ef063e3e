"""The papers' experiments, run with kgner's trainer and set beside the papers' figures."""
