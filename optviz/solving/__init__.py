"""Runs an experiment: methods, gains, traces and statuses."""
