from linkorder.algorithms.problem import Problem
from linkorder.profile.model import Call
from linkorder.report.statistics import Statistics, layout_detail, layout_statistics

SIZES = [100, 8000, 16, 16, 500]
ADDRESSES = [4096, 4196, 4082, 4 << 20, 0]
CALLS = [Call(0, 1, 5), Call(0, 2, 1), Call(1, 0, 2), Call(0, 3, 2), Call(1, 1, 1000)]


def test_distances_run_from_the_middle_of_the_caller():
    distances = 5 * 50 + 1 * 64 + 2 * 4100 + 2 * ((4 << 20) - 4146)
    assert layout_statistics(
        Problem(SIZES, calls=CALLS), ADDRESSES, [[2, 0, 1], [3]]
    ) == Statistics(
        hot_functions=4,
        hot_bytes=8132,
        clusters=2,
        total_calls=10,
        mean_call_distance=distances / 10,
        share_within={64: 0.6, 4096: 0.6, 2 << 20: 0.8},
    )


def test_a_profile_without_calls_has_no_distances():
    problem = Problem(SIZES, samples=[3, 0, 0, 0, 0], runs=[[4]])
    assert layout_statistics(problem, ADDRESSES) == Statistics(2, 600, None, 0, None, {})


def test_detail_gives_densities_starts_and_each_page_once():
    first, second = layout_detail(Problem(SIZES, calls=CALLS), ADDRESSES, [[2, 0, 1], [3]])
    assert (first.size, first.density, second.density) == (8116, 1008 / 8116, 2 / 16)
    assert [(f.node, f.start, list(f.new_pages)) for f in first.functions + second.functions] == [
        (2, 4082, [0, 1]),
        (0, 4096, []),
        (1, 4196, [2]),
        (3, 4 << 20, [1024]),
    ]


def test_detail_of_a_binary_goes_by_address():
    (only,) = layout_detail(Problem(SIZES, calls=CALLS), ADDRESSES)
    assert [function.node for function in only.functions] == [2, 0, 1, 3]
    assert layout_detail(Problem([]), []) == []
