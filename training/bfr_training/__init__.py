"""UniMP and its training. Reads only a run folder's tables: imports no Spark and needs no Java."""
