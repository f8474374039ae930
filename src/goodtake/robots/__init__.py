"""Embodiments: joints, units, limits and kinematics."""
