"""The workspace and its catalogue. The only package with SQL."""
