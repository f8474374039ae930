"""What an episode asks of a rig that replays it, and how the replay compares with it."""
