"""How much the recorder watches."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sampling:
    window_functions: int = 100
    """A window closes after this many different functions."""
    burst_windows: int = 32
    """The least number of consecutive windows between two pauses."""
    overhead: float = 0.025
    """The share of a run's time that recording may add."""
    allowance: float = 0.5
    """Seconds that it may add on top of that, so that a short run is recorded whole."""
    start_allowance: float = 0.15
    """Further seconds for installing tracepoints, so that a command's first processes get them."""
    new_command_allowance: float = 0.15
    """And further seconds for processes whose arguments differ from all before them."""
    events_per_halving: int = 1 << 19
    """Once the log has 6 times this many events, each further such number halves the sampling.

    The log is full at 24 times this many.
    """
    max_members: int = 6_000_000
    """Past about this many sites in all, the profile keeps an even sample of the windows."""
    stretch_windows: int = 8
    """That sample is made of stretches of this many consecutive windows."""
    max_runs: int = 16
    """The profile keeps the first calls of this many different runs."""
