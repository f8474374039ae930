"""Campaigns and their grids, rigs, cameras, the control loop and the recorder."""
