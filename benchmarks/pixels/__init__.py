"""Whether lerobot's ACT learns a task from the pictures of a delivery."""
