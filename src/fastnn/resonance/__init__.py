"""Adaptive resonance: categories that grow as the data asks."""
