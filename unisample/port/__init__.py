"""The source rewriter behind `unisample port`. It parses the user's code, and never runs it."""
