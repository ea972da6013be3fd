"""The programs that filter their lags: a series with gaps or intervals, and the rows of a panel."""
