"""Measures the estimate of each episode's outcome, on simulated and on real takes."""
