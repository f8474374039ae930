"""The live page in a real browser, beside the recorder."""
