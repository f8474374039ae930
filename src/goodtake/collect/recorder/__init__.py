"""Takes: streams appended as they come, then sealed."""
