import time

import pytest

from app.chat.prefill import Prefill
from app.chat.reply import Stop
from app.errors import UserError
from app.lab.decision import sentences
from app.lab.experiment import Design, Result, starts_of
from app.lab.intervals import newcombe, wilson
from app.lab.outcomes import Apart, Extractor
from app.lab.tally import Tally
from app.settings import Settings


@pytest.mark.parametrize(
    ("hits", "total", "low", "high"),
    [
        (81, 263, 0.2553, 0.3662),
        (15, 148, 0.0624, 0.1605),
        (0, 20, 0, 0.1611),
        (1, 29, 0.0061, 0.1718),
    ],
)
def test_wilson_agrees_with_newcombe_1998_on_single_proportions(hits, total, low, high):
    assert wilson(hits, total)[1:] == pytest.approx((low, high), abs=5e-5)


@pytest.mark.parametrize(
    ("first", "second", "low", "high"),
    [
        ((56, 70), (48, 80), 0.0524, 0.3339),
        ((9, 10), (3, 10), 0.1705, 0.8090),
        ((6, 7), (2, 7), 0.0582, 0.8062),
        ((5, 56), (0, 29), -0.0381, 0.1926),
        ((0, 10), (0, 20), -0.1611, 0.2775),
        ((10, 10), (0, 20), 0.6791, 1),
    ],
)
def test_differences_agree_with_method_10_of_newcombe_1998(first, second, low, high):
    assert newcombe(wilson(*first), wilson(*second))[1:] == pytest.approx((low, high), abs=5e-5)


def ended(answer, stop=Stop.END, given=0):
    return Result(stop, 5, answer, given)


def tally_of(results, pattern="", most=9, count=None, **design):
    design, extractor = Design(Settings(), count or len(results), **design), Extractor(pattern)
    return Tally(design, [(n, r, extractor.judge(r)) for n, r in enumerate(results)], most)


def test_every_reply_is_in_the_denominator_and_a_cut_off_match_is_no_outcome():
    cut = [ended("is re", Stop.BUDGET), ended("is red", Stop.CONTEXT)]
    results = [ended("is red"), ended("no"), ended("is red", Stop.ERROR), *cut]
    [arm] = tally_of(results, r"is (\w+)").arms
    shares = {share.outcome: share.estimate.value for share in arm.shares}
    assert shares == {"red": 0.2, Apart.UNMATCHED: 0.2, Apart.CUT_OFF: 0.4, Apart.FAILED: 0.2}


def test_equal_answers_are_grouped_and_rare_ones_count_as_other():
    answers = ["a  b", " a b\n", "cut off", "cut off", "x", "y", ""]
    [arm] = tally_of(list(map(ended, answers)), most=2).arms
    assert arm.counts == {"a b": 2, "cut off": 2, Apart.OTHER: 2, Apart.UNMATCHED: 1}


def test_each_arm_is_compared_with_the_control_of_its_own_settings():
    starts, varied = starts_of([Prefill("So")]), {"temperature": (0, 1)}
    tally = tally_of(list(map(ended, "aaaabbab")), count=2, starts=starts, varied=varied)
    greedy, sampled = (tally.arms[n].shares[0] for n in (1, 3))
    assert (greedy.text, greedy.difference_text, greedy.differs) == ("100%", "0 points", False)
    assert sampled.difference_text.startswith("+50 points (−")
    assert [bool(arm.cautions) for arm in tally.arms] == [True, True, False, False]


def test_a_rare_outcome_is_not_rounded_away():
    [arm] = tally_of([ended("a")] * 999 + [ended("b")]).arms
    assert [share.text.split()[0] for share in arm.shares] == ["99.90%", "0.10%"]


@pytest.mark.parametrize(("given", "is_spelled"), [(0, False), (3, False), (4, True), (6, True)])
def test_an_outcome_that_starts_in_the_prefill_is_flagged(given, is_spelled):
    assert Extractor(r"is (\w+)").judge(ended("is red", given=given)) == ("red", is_spelled)


def test_a_runaway_pattern_is_given_up_once_for_all_replies(monkeypatch):
    monkeypatch.setattr("app.lab.outcomes._SECONDS", 0.05)
    extractor, started = Extractor(r"(a|aa)+$"), time.monotonic()
    verdicts = {extractor.judge(ended("a" * 200 + "!")).outcome for _ in range(1_000)}
    assert (verdicts, time.monotonic() - started < 5) == ({Apart.UNREAD}, True)
    assert "given up" in extractor.problem


@pytest.mark.parametrize(
    "pattern", ["(", "(?<n", "(a{9999}){9999}", "(?au)x", "(" * 900, "a" * 3000]
)
def test_bad_patterns_are_refused(pattern):
    with pytest.raises(UserError, match="pattern"):
        Extractor(pattern)


def test_sentences_end_at_stops_and_line_breaks_but_not_inside_numbers():
    text = 'It is 3.5, e.g. here. "Why?" Steps: \n\n1. Add it\n好。是的！ So'
    expected = ["It is 3.5, e.g. here.", '"Why?"', "Steps:", "1. Add it", "好。", "是的！", "So"]
    assert [text[start:end] for start, end in sentences(text)] == expected
