"""Gate 3 in the terminal."""
