"""Trained models as plain data, and scoring with them. No I/O."""
