"""What a repository and its CI job say: git, settings, labels, and whose rules bind."""
