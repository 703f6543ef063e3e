"""CPU optimizations. Every private call into torch or transformers is in this package."""
