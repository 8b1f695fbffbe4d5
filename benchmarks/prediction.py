"""Sets each algorithm's predicted iTLB misses on Clang beside cachegrind's, on unseen input."""

import argparse
import statistics
from pathlib import Path

import numpy as np

import programs
from linkorder import algorithms, api
from programs import HERE, run
from timing import LINKORDER


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("build/benchmark"))
    built = programs.build("clang", parser.parse_args().work.absolute())
    plain, profile = built.home / "bigclang", built.home / "prediction.profile"
    order, binary = built.home / "prediction.order", built.home / "prediction"
    recorder = [LINKORDER, "record", f"--binary={plain}", f"-o{profile}"]
    run(built.home, *recorder, "--", *built.train.command(plain))
    rows = []
    for name in (name for name in algorithms.BUILT_IN if name not in ("auto", "user")):
        order.write_text("\n".join(api.order(plain, profile, algorithm=name)))
        run(built.link_folder, *built.link, f"-Wl,--symbol-ordering-file={order}", "-o", binary)
        layout = api.report_binary(binary, profile).after
        assert layout and layout.predicted_misses
        run(built.home, "strip", binary)  # Valgrind starts sooner.
        simulated = int(built.unseen.run(binary, [str(HERE / "itlb-misses")]))
        rows.append((layout.predicted_misses, simulated))
        print(f"| `{name}` | {layout.predicted_misses:,} | {simulated:,} |", flush=True)
    ranks = np.argsort(np.argsort(rows, axis=0), axis=0)
    print(f"Rank correlation: {statistics.correlation(*ranks.T.tolist()):.2f}")


if __name__ == "__main__":
    main()
