"""The `Tagger` interface and its implementations, decoding, and explanations."""
