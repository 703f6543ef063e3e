"""The SQLite file of a project: its schema, transactions, row access and migrations."""
