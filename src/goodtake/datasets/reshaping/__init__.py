"""The edits that `convert` and `export` share, and the one pipeline that applies them."""
