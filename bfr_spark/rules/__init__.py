"""Beijing, second half: a type for each building, from parcels and typed POIs."""
