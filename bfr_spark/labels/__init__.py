"""The joins that bring labels and buildings together."""
