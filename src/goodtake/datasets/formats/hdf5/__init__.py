"""ALOHA and robomimic."""
