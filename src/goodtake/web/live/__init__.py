"""The server of the live page, which runs in a process of its own beside the station."""
