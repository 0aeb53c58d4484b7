"""Nanjing's graph: a node for each building, joined by Delaunay edges."""
