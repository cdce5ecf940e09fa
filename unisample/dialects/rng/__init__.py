"""torch's and MindSpore's random number generators, in NumPy."""
