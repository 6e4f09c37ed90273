"""`--isolate`: an environment for each side, made from its own files."""
