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
    allowance: float = 1.0
    """Seconds that it may add on top of that, so that a short run is recorded whole."""
    events_per_halving: int = 1 << 19
    """Sampling slows by half whenever the log has grown by this much. The log holds 16 times it."""
    max_members: int = 1_200_000
    """Past about this many sites in all, the profile keeps an even sample of the windows."""
    max_runs: int = 16
