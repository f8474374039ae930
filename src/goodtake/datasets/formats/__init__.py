"""A reader, and where it makes sense a writer, for each dataset format."""
