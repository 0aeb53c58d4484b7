"""What surrounds a footprint. Each function takes the rows of one window, and answers for those at `own`."""
