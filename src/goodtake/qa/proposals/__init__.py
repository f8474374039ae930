"""Proposes subtasks and mistakes from an episode's grasps and motion, and derives each row's progress."""
