"""The station's side of the live page, which shows a rig on a second monitor or a tablet."""
