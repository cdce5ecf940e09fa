"""What a dataset reads from: columns, a user's map-style dataset, or several end to end."""
