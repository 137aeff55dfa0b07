"""Live experiments: who gets which order, and what the clicks say about it."""
