"""Finds the table in a fixed camera, measures what lies on it, and compares that with a cell."""
