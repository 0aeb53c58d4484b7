"""Training the ensemble on many cities."""
