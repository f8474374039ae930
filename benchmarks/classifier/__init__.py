"""Gate 2: how well it ranks simulated takes, and how long it takes to train."""
