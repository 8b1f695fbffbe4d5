"""Compares hfsort+ and pettis-hansen with BOLT 15's, on profiles of SQLite.

Needs Debian's bolt-15 and libsqlite3-dev. Both tools' orders are scored on the same call graph
and sizes, by code that shares nothing with the algorithms.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

from layouts import PAGE, order_by, starts_of
from linkorder.algorithms.problem import Problem
from linkorder.profile.model import Call
from programs import run

BOLT = "/usr/lib/llvm-15/bin/llvm-bolt"
MAIN = """
#include <sqlite3.h>
int main(int argc, char **argv) {
  sqlite3 *db;
  return sqlite3_open(":memory:", &db) || sqlite3_exec(db, argv[1], 0, 0, 0);
}
"""
ROWS = """
create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < 20000)
  select i, i * 7919 % 1000 as k, printf('item %d of lot %x', i % 313, i % 97) as s from n;
"""
WORKLOADS = {
    "queries": """create index by_k on t(k); analyze;
        select a.k, count(*), avg(b.i) from t a join t b on a.i = b.k group by 1 order by 3;
        select s, rank() over (partition by k order by s) from t where s like '%1_ of%';""",
    "updates": """create unique index by_i on t(i); create table log(x);
        create trigger note after update on t begin insert into log values (json_array(new.s)); end;
        update t set s = upper(s) where k % 3; delete from t where i % 5 = 0; vacuum;""",
    "search": """create virtual table f using fts5(s); insert into f select s from t;
        select highlight(f, 0, '[', ']') from f('item AND 1*') order by rank;""",
}
TLB_ENTRIES, TOLERANCE = 16, 1.02


def build(folder: Path) -> None:
    (folder / "main.c").write_text(MAIN)
    run(folder, "gcc", "-no-pie", "-Wl,-q", "main.c", "-l:libsqlite3.a", "-lm", "-o", "app")
    run(folder, BOLT, "app", "-instrument", "-instrumentation-file=app.fdata", "-o", "counting")


def bolt_order(folder: Path, algorithm: str) -> list[str]:
    options = [f"-reorder-functions={algorithm}", "-reorder-functions-use-hot-size=false"]
    options += ["-data=app.fdata", "-generate-function-order=order.txt"]
    run(folder, BOLT, "app", *options, "-o", "/dev/null")
    return [line.split("/")[0] for line in (folder / "order.txt").read_text().splitlines()]


def read_problem(folder: Path) -> tuple[dict[str, int], Problem]:
    """A call is a branch to a function's entry. Names that several functions share are left out."""
    rows = [line.split() for line in run(folder, "nm", "-S", "app").splitlines()]
    rows = [row for row in rows if len(row) == 4 and row[2] in "tTwW"]
    uses = Counter(row[3] for row in rows)
    sizes = {row[3]: int(row[1], 16) for row in rows if uses[row[3]] == 1}
    number: dict[str, int] = {}
    weights: Counter[tuple[int, int]] = Counter()
    for line in (folder / "app.fdata").read_text().splitlines():
        _, caller, _, _, callee, offset, _, count = line.split()
        caller, callee = caller.split("/")[0], callee.split("/")[0]
        if offset == "0" and caller != callee and caller in sizes and callee in sizes:
            first = number.setdefault(caller, len(number))
            weights[first, number.setdefault(callee, len(number))] += int(count)
    calls = [Call(*pair, weight) for pair, weight in weights.items()]
    return number, Problem([sizes[name] for name in number], calls=calls)


def call_distances(problem: Problem, order: list[int]) -> list[int]:
    start = starts_of(problem.sizes, order)
    return [abs(start[b] - start[a] - problem.sizes[a] // 2) for a, b, _ in problem.calls]


def modelled_misses(problem: Problem, order: list[int]) -> float:
    """hfsort+'s cost: the calls that aren't short, times the chance that their page is uncached.

    BOLT doesn't print its chains, so the density is that of the page where the callee starts.
    """
    page = {node: start // PAGE for node, start in starts_of(problem.sizes, order).items()}
    on_page: Counter[int] = Counter()
    for _, callee, weight in problem.calls:
        on_page[page[callee]] += weight
    total = on_page.total()
    return sum(
        weight * min(distance / PAGE, 1) ** 2 * (1 - on_page[page[callee]] / total) ** TLB_ENTRIES
        for (_, callee, weight), distance in zip(
            problem.calls, call_distances(problem, order), strict=True
        )
    )


def mean_call_distance(problem: Problem, order: list[int]) -> float:
    """pettis-hansen's aim: closest is best."""
    weights = [call.weight for call in problem.calls]
    distances = call_distances(problem, order)
    return sum(map(int.__mul__, weights, distances)) / sum(weights)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the build and the profiles")
    folder = parser.parse_args().folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    build(folder)
    worst = 0.0
    for workload, statements in WORKLOADS.items():
        run(folder, "./counting", ROWS + statements)
        number, problem = read_problem(folder)
        print(f"{workload}: {len(number):,} functions, {len(problem.calls):,} edges")
        for name, cost in [("hfsort+", modelled_misses), ("pettis-hansen", mean_call_distance)]:
            ours = order_by(name, problem)
            theirs = [number[symbol] for symbol in bolt_order(folder, name) if symbol in number]
            # What BOLT leaves out mustn't count against it, so neither tool is scored on that.
            common = set(theirs)
            scored = Problem(problem.sizes, calls=[c for c in problem.calls if {*c[:2]} <= common])
            mine = cost(scored, [node for node in ours if node in common])
            peer = cost(scored, list(dict.fromkeys(theirs)))
            worst = max(worst, mine / peer)
            print(
                f"  {name:14} {cost.__name__:19} ours {mine:10,.0f}  BOLT {peer:10,.0f}"
                f"  ratio {mine / peer:.3f}  ({len(common):,} functions in common)"
            )
    return int(worst > TOLERANCE)


if __name__ == "__main__":
    sys.exit(main())
