"""One trainer for the three architectures."""
