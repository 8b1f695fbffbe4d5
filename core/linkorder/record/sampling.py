"""How much the recorder watches."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sampling:
    window_functions: int = 100
    """A window closes after this many different functions."""
    burst_windows: int = 32
    """The least number of consecutive windows between two pauses."""
    overhead: float = 0.05
    """The share of a run's time that recording may add."""
    allowance: float = 0.9
    """Seconds that it may add on top of that, so that a short run is recorded whole."""
    start_allowance: float = 0.4
    """Seconds more for getting into a command's first processes, so that none of them is missed."""
    events_per_halving: int = 1 << 19
    """The log holds 20 such steps. From the fourth on, each halves the rate of sampling."""
    max_members: int = 1_200_000
    """Past about this many sites in all, the profile keeps an even sample of the windows."""
    max_runs: int = 16
