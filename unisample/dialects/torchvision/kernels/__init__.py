"""The work on pixels. An array is (..., channels, height, width), as a tensor is."""
