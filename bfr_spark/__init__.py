"""The spatial stages, on Spark and Sedona: DataFrames in, DataFrames out."""
