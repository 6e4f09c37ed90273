"""Who is measured how often: calls in a block, blocks in a sample, pairs for a row."""
