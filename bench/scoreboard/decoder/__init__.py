"""Whole decoders: their cases, and each peer's version of them."""
