"""Latent variables that several items measure: `dcvar_sem`."""
