"""What ctxrank adds to a search, beside the usual way to rerank. See docs/speed.md."""
