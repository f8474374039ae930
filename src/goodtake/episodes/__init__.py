"""What an episode is: its streams, its clocks and its files on disk."""
