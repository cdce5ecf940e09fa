"""Finding, identifying and opening files, and the cache of their row indexes."""
