"""The teleoperation loop: safety, limits, and the process that runs them on a real rig."""
