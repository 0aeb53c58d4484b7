"""From the graph's Parquet tables to arrays, and from predictions back to tables."""
