"""The terminal UI. Its screens hold no rules: they call the domain and show what it says."""
