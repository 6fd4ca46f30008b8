"""Where was the answer decided? An experiment whose arms keep more and more of one reasoning."""

import regex

from app.chat.notices import Notice
from app.chat.reply import Channel, Reply
from app.lab.experiment import CONTROL, Start
from app.lab.outcomes import Apart, Outcome, label_of
from app.lab.tally import ArmTally, Tally

SETTLED = 0.9
_SENTENCE = regex.compile(
    r"""
    \S.*?
    (?: (?<! ^\s*\d+ | \b(?:e\.g|i\.e|vs|Mrs?|Ms|Dr) ) [.!?…؟।]++ ["'”’)\]*]*+ (?=\s)
      | [。！？]++ [」』”）]*+
      | (?<=\S) (?= [^\S\n]* $ )
    )
    """,
    regex.VERBOSE | regex.MULTILINE,
)


def sentences(text: str) -> list[tuple[int, int]]:
    """A line break also ends one. The number of a list's item does not."""
    return [match.span() for match in _SENTENCE.finditer(text)]


def cuts_of(trace: Reply) -> tuple[Start, ...]:
    """The control keeps none of the reasoning."""
    spans = enumerate(sentences(trace.text(Channel.REASONING)), start=1)
    return CONTROL, *(Start(f"after sentence {n}", sentence=span) for n, span in spans)


def decision(tally: Tally) -> tuple[int, str] | None:
    """The first arm from which on one outcome stays `SETTLED`, and that outcome."""
    if not all(arm.total for arm in tally.arms):
        return None
    [(outcome, _)] = tally.arms[-1].counts.most_common(1)
    unsettled = [n for n, arm in enumerate(tally.arms) if _share(arm, outcome) < SETTLED]
    first = max(unsettled, default=-1) + 1
    return (first, outcome) if isinstance(outcome, str) and first < len(tally.arms) else None


def conclusion(tally: Tally) -> Notice:
    decided = decision(tally)
    if decided is None:
        detail = f"No outcome has {SETTLED:.0%} of the replies after the last sentence."
        return Notice("Not decided in the reasoning.", detail + _unknown(tally.arms[-1]))
    number, outcome = decided
    stays = f"“{label_of(outcome, 40)}” has at least {SETTLED:.0%} of the replies"
    if number == 0:
        return Notice("Decided before the reasoning.", f"{stays} at every point.")
    before = tally.arms[number - 1]
    detail = f"From there on {stays}. Just before, it has {_share(before, outcome):.0%}."
    headline = f"Decided by sentence {number}{' at the latest' * bool(_unknown(before))}."
    return Notice(headline, detail + _unknown(before))


def _unknown(arm: ArmTally) -> str:
    """Early cuts need the most tokens, so a small budget would make a decision look late."""
    share = sum(_share(arm, kind) for kind in (Apart.CUT_OFF, Apart.FAILED))
    return f" {share:.0%} of the replies there were cut off or failed." * bool(share)


def _share(arm: ArmTally, outcome: Outcome) -> float:
    return arm.counts[outcome] / arm.total
