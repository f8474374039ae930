"""What `--with` adds to the episodes that `convert` and `export` write."""
