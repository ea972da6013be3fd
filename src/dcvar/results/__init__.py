"""The data of a fit, and the tables that are computed from it."""
