"""The formulas of each copula, on tail-safe probabilities and unchecked parameters."""
