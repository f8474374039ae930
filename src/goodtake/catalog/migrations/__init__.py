"""Alembic's migrations. A revision is its file's number, and the catalogue's format version."""
