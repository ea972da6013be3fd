"""Portfolio risk: value at risk, covariances and backtests."""
