"""The compiled sampler: ensembles of chains, their statistics, and sweeps."""

from ldbounds.simulation.job import QUANTITIES, Job
from ldbounds.simulation.outcome import Simulation, Sweep
from ldbounds.simulation.statistics import Estimate, margin
from ldbounds.simulation.sweeps import sweep
from ldbounds.simulation.verbs import coupled_gap, simulate, trajectory

__all__ = [
    "QUANTITIES",
    "Estimate",
    "Job",
    "Simulation",
    "Sweep",
    "coupled_gap",
    "margin",
    "simulate",
    "sweep",
    "trajectory",
]
