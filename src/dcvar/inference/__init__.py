"""Algorithms over a model with given draws: filtering, smoothing, simulation and mode search."""
