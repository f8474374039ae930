"""The screens of `rig teleop` and `rig replay`, which move a rig without recording."""
