import random

import pytest
from scipy import stats

from studio.rows.experiments.statistics import corrected, difference, estimate


@pytest.mark.parametrize(("passed", "count"), [(0, 1), (0, 12), (10, 20), (19, 20), (20, 20), (4000, 9999)])
def test_the_interval_of_passes_is_wilsons(passed, count):
    found = estimate([1.0] * passed + [0.0] * (count - passed))
    assert (found.low, found.high) == pytest.approx(stats.binomtest(passed, count).proportion_ci(method="wilson"))


@pytest.mark.parametrize("count", [2, 3, 4, 5, 30, 31, 2000])
def test_the_interval_of_shares_is_students(count):
    chance = random.Random(count)
    values = [chance.uniform(0.49, 0.51) for _ in range(count)]
    found = estimate(values)
    assert (found.low, found.high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


@pytest.mark.parametrize(("up", "down", "same"), [(5, 0, 5), (6, 0, 5), (3, 9, 0), (7, 7, 1), (900, 1000, 5)])
def test_paired_passes_get_mcnemars_exact_test(up, down, same):
    found = difference([0] * up + [1] * (down + same), [1] * up + [0] * down + [1] * same)
    assert (found.p, found.better, found.worse) == (pytest.approx(stats.binomtest(up, up + down).pvalue), up, down)


@pytest.mark.parametrize("count", [12, 13, 40, 501])
def test_paired_shares_get_the_paired_t_test(count):
    chance = random.Random(count)
    first = [chance.uniform(0.2, 0.8) for _ in range(count)]
    second = [value + chance.gauss(0.01, 0.05) for value in first]
    found, peer = difference(first, second), stats.ttest_rel(second, first)
    assert (found.p, found.low, found.high) == pytest.approx((peer.pvalue, *peer.confidence_interval()))


def test_a_few_rows_that_move_alike_prove_nothing():
    assert difference([0.2] * 3, [0.4] * 3).verdict == "may be only noise"
    assert difference([0.2] * 9, [0.4] * 9).verdict == "better"
    assert difference([0.2], [0.9]).verdict == "may be only noise"
    assert difference([0.2, 1], [0.2, 1]).verdict == "no row changed"


@pytest.mark.parametrize("levels", [1, 3])
def test_equal_variants_are_seldom_told_apart_and_the_interval_agrees_with_the_verdict(levels):
    chance = random.Random(levels)
    pairs = [[[chance.randint(0, levels) / levels for _ in range(25)] for _ in "ab"] for _ in range(1000)]
    found = [difference(*pair) for pair in pairs]
    assert 5 < sum(each.significant for each in found) < 70
    assert all(each.significant == (not each.low <= 0 <= each.high) for each in found)


@pytest.mark.parametrize(("wins", "tried", "verdict"), [
    (6, 1, "better"), (6, 2, "may be only noise"), (9, 20, "may be only noise"), (10, 20, "better"),
])  # fmt: skip
def test_a_verdict_is_corrected_for_the_number_of_variants(wins, tried, verdict):
    step = corrected({"v": difference([0] * 12, [1] * wins + [0] * (12 - wins))}, tried)["v"]
    assert (step.verdict, step.low > 0) == (verdict, verdict == "better")
