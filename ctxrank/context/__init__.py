"""What came before a search in its session. No I/O."""
