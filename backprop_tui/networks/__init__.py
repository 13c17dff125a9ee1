"""Layers, models and data sets, all composed from the engine's operations."""
