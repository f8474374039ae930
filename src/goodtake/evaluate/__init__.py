"""Trials of a trained policy: their plan, their statistics, and what they say to record next."""
