"""The proxy that a search UI points at, and the admin port beside it."""
