"""What the Spark stages and the trainer share. Imports neither Spark nor torch."""

__version__ = "0.1.0"
