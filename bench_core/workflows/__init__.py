"""What each command does, from top to bottom. The command line only parses and prints."""
