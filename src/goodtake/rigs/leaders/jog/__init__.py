"""Leaders without arms: a keyboard, a gamepad or VR controllers that jog each tool through IK."""
