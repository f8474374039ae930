"""Files that people write by hand or save from a spreadsheet."""
