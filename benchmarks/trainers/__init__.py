"""Runs the training stacks' own code on goodtake's output, and compares it with `verify --for`."""
