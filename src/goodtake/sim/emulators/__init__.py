"""Motors, servos and adapters, emulated at the wire. None uses the codecs of the drivers that it tests."""
