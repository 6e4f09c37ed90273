"""The static site and the DataFrames of a large store."""
