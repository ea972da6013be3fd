"""Plots. Each takes `ax`, returns it, and never calls `show`; matplotlib is imported with the first one."""
