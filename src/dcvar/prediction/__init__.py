"""Predictions, forecasts, filters, impulse responses and prior predictive draws."""
