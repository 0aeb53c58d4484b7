"""A reader for each format. Each gives a Source: columns, and batches of rows."""
