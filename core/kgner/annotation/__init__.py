"""Annotation projects: their storage, imports, suggestions and queues."""
