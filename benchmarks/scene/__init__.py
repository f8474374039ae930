"""Measures the scene check on simulated starts and on real footage."""
