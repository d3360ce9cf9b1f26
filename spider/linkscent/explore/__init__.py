"""Search, topics, authorities, clusters and a map, over a stored corpus and as its feedback has it."""
