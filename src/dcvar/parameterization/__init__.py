"""How each Stan program represents a model: its data, its initial values and the conversion of its draws."""
