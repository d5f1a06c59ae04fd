"""Single operators in float32: their cases, and each peer's version of them."""
