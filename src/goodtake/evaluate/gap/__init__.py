"""The gap between a rig and its simulator: how wide it is, and which part of it makes a policy fail."""
