"""Copies of the revisions, their interpreters and their set-up."""
