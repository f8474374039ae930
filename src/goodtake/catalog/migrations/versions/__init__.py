"""One file for each format version of the catalogue."""
