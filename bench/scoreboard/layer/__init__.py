"""One LLaMA layer: its cases, its float64 reference, and each contestant's version of it."""
