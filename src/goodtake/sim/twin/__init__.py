"""The twins: rigs whose real drivers talk to emulated motors that move MuJoCo bodies."""
