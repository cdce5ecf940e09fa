"""Where a sampler stands, and the format in which that is saved."""
