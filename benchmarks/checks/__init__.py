"""Gate 1: what it catches, beside other checkers, and how fast."""
