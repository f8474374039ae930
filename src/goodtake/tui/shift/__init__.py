"""Recording: preflight, the screen, and the thread that runs the shift behind it."""
