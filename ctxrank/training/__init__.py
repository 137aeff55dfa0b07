"""From the log to a validated model, and the measurements around it."""
