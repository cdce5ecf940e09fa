"""Index streams: what to read in each epoch, how it is batched and sharded, and where it stands."""
