"""Workers: the processes that run a copy's benchmarks on command, whatever kind of suite it has."""
