"""Gate 3 in a browser. The rules of reviewing are in `workflows.reviewing`."""
