"""The three gates. They judge any episode and know no file format."""
