"""Episodes and their findings, drawn for a person."""
