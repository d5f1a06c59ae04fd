"""MiniLM: its cases, and each peer's version of them."""
