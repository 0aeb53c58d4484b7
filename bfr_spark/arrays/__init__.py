"""Algorithms on arrays: pure functions that know nothing of Spark."""
