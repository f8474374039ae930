"""Estimates whether each episode did its task, from how its start and end differ beside its peers'."""
