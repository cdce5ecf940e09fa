"""Orders as pure functions from positions to indices. Golden values pin every one of them."""
