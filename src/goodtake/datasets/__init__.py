"""Dataset formats, deliveries and their verification."""
