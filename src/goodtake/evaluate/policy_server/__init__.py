"""Runs trials against a policy on another computer, which speaks openpi's WebSocket protocol."""
