"""Saved fits: the netCDF file, its schema, and the migration from earlier formats."""
