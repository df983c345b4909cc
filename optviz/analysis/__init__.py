"""Convex analysis of problems and sets."""
