"""Memory, the first call, and the numbers that a suite reports of itself."""
