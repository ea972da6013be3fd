"""The parameterization of the latent-variable programs."""
