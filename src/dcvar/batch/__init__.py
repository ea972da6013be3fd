"""Fitting each group of a table in a process pool."""
