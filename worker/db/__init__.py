"""Connections, tables, migrations and claims, the same on SQLite and Postgres."""
