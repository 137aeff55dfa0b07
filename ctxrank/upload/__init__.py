"""Putting a model in the LTR store, and proving that it scores the same there."""
