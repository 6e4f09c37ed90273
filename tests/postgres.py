"""A throwaway PostgreSQL cluster, for tests that skip where the server is not installed."""

from evaluation import postgres
from tests.programs import require


def cluster():
    require("initdb", *postgres.FOLDERS)
    return postgres.cluster()
