"""Commands. They parse, call a workflow and print."""
