"""The files that each training stack needs for a delivery, and the test of `goodtake verify --for`."""
