"""The parameterization of the multilevel programs."""
