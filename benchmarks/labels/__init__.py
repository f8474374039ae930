"""How well subtasks and mistakes are proposed, and scenes that were not reset are found."""
