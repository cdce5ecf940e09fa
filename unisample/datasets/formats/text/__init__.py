"""Files with a row on each line: plain text, JSON Lines and CSV."""
