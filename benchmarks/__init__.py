"""Speed beside the peers. Run with `make bench`; docs/performance.md has the results."""
