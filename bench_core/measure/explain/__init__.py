"""From a verdict to the functions and lines behind it."""
