"""Measuring. `session.py` is the way in, and docs/architecture.md explains the words."""
