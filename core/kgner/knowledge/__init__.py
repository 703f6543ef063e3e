"""Outside knowledge: graphs of facts, and searches for passages."""
