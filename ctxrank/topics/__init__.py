"""Topics for documents that have none."""
