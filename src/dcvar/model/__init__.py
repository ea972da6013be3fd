"""The statistical model: its specification, its draws and its distributions. Nothing here refers to Stan."""
