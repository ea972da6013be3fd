"""Correlation trajectories, simulators, recovery metrics and simulation studies."""
