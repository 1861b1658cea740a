"""Scoring a model by its swaps."""
