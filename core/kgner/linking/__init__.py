"""Entity linking and coreference: which entry a mention refers to, and which mentions of a text are one entity."""
