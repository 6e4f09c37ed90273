"""The archive: a store's records as files on a git branch, to which jobs only ever add."""
