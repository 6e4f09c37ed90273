"""A real `bench serve` on a free loopback port."""

from evaluation.server import live_server

__all__ = ["live_server"]
