"""Benchmarks that the change itself touches: one definition, run on both sides' code."""
