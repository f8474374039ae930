"""Running an evaluation's trials at a rig."""
