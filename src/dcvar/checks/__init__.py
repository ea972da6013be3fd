"""Scores and checks of a fit."""
