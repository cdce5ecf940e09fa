"""The Loader: from a sampler's batches of indices to a backend's batches of data."""
