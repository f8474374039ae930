"""The zarr replay buffer of Diffusion Policy and UMI."""
