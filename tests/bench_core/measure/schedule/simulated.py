"""Simulated workers on a simulated machine, with a clock that only their calls move."""

import random

from bench_core.measure import results
from bench_core.measure.harness.protocol import Outcome, Target, Timing
from bench_core.measure.progress import Progress
from bench_core.measure.schedule.evidence import Evidence
from bench_core.measure.schedule.looks import Family, Schedule
from bench_core.measure.schedule.machine import Machine
from bench_core.measure.schedule.plan import Plan
from bench_core.measure.schedule.sampler import Sampler
from bench_core.project.policy import Policy
from bench_core.records import Status


class Simulation(Machine):
    """`cost(name, side, pair, call)` gives one call's seconds. A subclass may change what its workers report."""

    def __init__(self, cost, target=None, set_up=0.0):
        super().__init__()
        self.cost, self.target, self.set_up = cost, target or Target(), set_up
        self.now, self.turns, self.pairs, self.plan = 0.0, [], 0, Plan()
        self.cores, self.spare, self.probe = [0, 1], 0.0, False

    def spare_seconds(self):
        return self.spare

    def is_busy(self):
        return False

    def timing(self, side, calls, seconds, probe):
        return Timing(seconds, seconds)

    def amend(self, sample):
        return sample

    def sample(self, plans, index):
        self.now += bool(plans)
        for name, plan in plans.items():
            yield name, self.one(name, plan)
        self.pairs += 1

    def one(self, name="one", plan=None):
        self.plan = plan or Plan()
        workers = {side: Worker(self, name, side) for side in ("base", "head")}
        sampler = Sampler(workers, self.plan, self, rng=random.Random(0), probe=self.probe, clock=lambda: self.now)
        return {side: self.amend(sample) for side, sample in sampler.run().items()}

    def compare(self, names, budget=None, unreached=(), policy=None):
        evidence, policy = {name: Evidence() for name in names}, policy or Policy()
        family = Family(len(names) - len(unreached), len(unreached))
        for name in unreached:
            evidence[name].only_screen(watched=1)
        schedule = Schedule(
            self, evidence, policy, family=family, budget=budget, progress=Progress(), clock=lambda: self.now
        )
        found = schedule.run(0.0)
        return {name: results.row(name, known, found[name], 0.05) for name, known in evidence.items()}

    def row(self):
        return self.compare(["one"])["one"]


class Worker:
    def __init__(self, machine, name, side):
        self.machine, self.name, self.side, self.calls = machine, name, side, 0

    def begin(self, limit):
        return self.machine.target

    def time(self, calls, limit, *, core, probe):
        machine, first = self.machine, self.calls + 1
        self.calls += calls
        seconds = sum(machine.cost(self.name, self.side, machine.pairs, call) for call in range(first, first + calls))
        timing = machine.timing(self.side, calls, seconds, probe)
        machine.spare += 0 if machine.is_busy() else timing.wall * len(machine.cores)
        machine.now += timing.wall + machine.set_up
        machine.turns.append((self.side, calls))
        return timing

    def finish(self, limit):
        return Outcome(Status.MEASURED)

    def cpu_seconds(self):
        return 0.0, 0.0

    def has_children(self):
        return False
