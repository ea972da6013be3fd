"""Responses that stand for intervals of a latent value: ratings, and sliders with a floor or ceiling effect."""
