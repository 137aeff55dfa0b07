"""Logs as files: reading them in any of their formats, and writing them."""
