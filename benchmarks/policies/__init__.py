"""Does the data train better policies? docs/benchmarks/policies.md has the protocol."""
