"""What each kind of call becomes. A rule records its edits, and returns its verdict."""
