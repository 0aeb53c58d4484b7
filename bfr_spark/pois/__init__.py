"""Beijing, first half: a type for the POIs that only have a name."""
