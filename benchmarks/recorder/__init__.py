"""The recorder beside lerobot's, and under SIGKILL."""
