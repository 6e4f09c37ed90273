"""What `bench compare` costs on a repository's real commits, and whether it leaves out a row that changed."""
