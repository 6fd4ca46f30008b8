"""Learns a template's frame and habits by rendering made-up turns and reading the result."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache

import regex
from rapidfuzz.distance import Prefix

from app.chat.frame import Frame
from app.errors import TemplateError
from app.formats.markers import TAG
from app.formats.template import Messages, RefusalError, Template, assistant_message

_KNOWN_MARKERS = {
    # For templates that never render reasoning: the first row whose key they mention applies.
    "<response></response>": Frame("", "<think>", "</think><response>", "</response>"),
    "think>": Frame("", "<think>\n", "\n</think>\n\n"),
    "[THINK]": Frame("", "[THINK]", "[/THINK]"),
    "<|channel>thought": Frame("", "<|channel>thought\n", "<channel|>"),
    "<|inner_prefix|>": Frame("", "<|inner_prefix|>", "<|inner_suffix|>"),
    "<|START_THINKING|>": Frame(
        "", "<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>", "", "<|START_RESPONSE|>"
    ),
    "[BEGIN FINAL RESPONSE]": Frame(
        "", "Here are my reasoning steps:\n", "\n[BEGIN FINAL RESPONSE]\n", "\n[END FINAL RESPONSE]"
    ),
}
_MAX_MARKUP = 300
_EFFORTS = ("low", "medium", "high")

_SYSTEM, _QUESTION, _THOUGHT, _ANSWER = (f"Zq{word}qZ" for word in ("s", "u", "r", "a"))
_USER = {"role": "user", "content": _QUESTION}
_ANY_TIME = datetime(2025, 1, 1)


@dataclass(frozen=True)
class Traits:
    frame: Frame
    keeps_reasoning: bool = False
    """Whether the template sends the reasoning of earlier turns."""
    drops_system: bool = False
    """Whether the template leaves out a system prompt without a word."""
    efforts: tuple[str, ...] = ()
    thinks_by_default: bool = True
    """False if the template skips the reasoning until it is given an effort."""


@lru_cache(maxsize=32)
def probe(template: Template, opens: str = "", closes: str = "") -> Traits:
    """`opens` and `closes` are the user's own reasoning markers, which overrule the template."""
    template = template.with_thinking(True)
    prompt = template.render([_USER], _ANY_TIME)
    if _QUESTION not in prompt:
        raise TemplateError("The chat template leaves out the user's message.")
    asked = _after_question(prompt)
    frame = _find_frame(template, asked)
    if closes:
        frame = _placed(replace(frame, open=opens or frame.open, switch=closes, direct=""))
    skips_reasoning = frame.reasons and frame.switch.strip() in asked[len(frame.header) :]
    with_system = _attempt(template, [{"role": "system", "content": _SYSTEM}, _USER])
    two_turns = _attempt(template, [_USER, assistant_message(_ANSWER, _THOUGHT), _USER])
    return Traits(
        _bounded(frame),
        keeps_reasoning=_THOUGHT in two_turns,
        drops_system=bool(with_system) and _SYSTEM not in with_system,
        efforts=_find_efforts(template),
        thinks_by_default=not skips_reasoning,
    )


def _bounded(frame: Frame) -> Frame:
    """A frame leaves the sandbox and becomes a grammar, so it is as untrusted as its template."""
    if max(len(frame.open), len(frame.switch)) > _MAX_MARKUP:
        raise TemplateError(f"The reasoning markers are over {_MAX_MARKUP} characters long.")
    if regex.search(r"\p{Cs}", frame.header + frame.open + frame.switch + frame.end):
        raise TemplateError("The chat template wrote text that is not valid Unicode.")
    return replace(frame, header=frame.header[-_MAX_MARKUP:], end=frame.end[:_MAX_MARKUP])


def _attempt(template: Template, messages: Messages, generate: bool = True) -> str:
    try:
        return template.render(messages, _ANY_TIME, generate)
    except RefusalError:
        return ""


def _after_question(text: str) -> str:
    return text.rpartition(_QUESTION)[2]


def _find_frame(template: Template, asked: str) -> Frame:
    """`asked` is what the generation prompt has after the user's words."""
    unthinking = _after_question(_attempt(template.with_thinking(False), [_USER]))
    if unthinking[:1] != asked[:1]:  # Refused, or a switch was added to the user's message.
        unthinking = asked

    def finished_turn(reasoning: str) -> tuple[str, str]:
        """What comes before the answer, and what comes after it."""
        text = _attempt(template, [_USER, assistant_message(_ANSWER, reasoning)], generate=False)
        before, found, after = _after_question(text).partition(_ANSWER)
        return (before, after) if found else ("", "")

    before_answer, end = finished_turn(_THOUGHT)
    opening, rendered, switch = before_answer.partition(_THOUGHT)
    if rendered and switch.strip():
        added = asked[len(opening) :] if asked.startswith(opening) else ""
        if added.strip() and not TAG.search(added):
            header, opening = opening, asked  # The prompt adds words that start the reasoning.
        else:
            header = _shared_header(opening, asked, unthinking)
        directs = (text.removeprefix(header) for text in (finished_turn("")[0], unthinking))
        direct = next((text for text in directs if text and switch.endswith(text)), "")
        return Frame(header, opening[len(header) :], switch, end, direct)

    known = (row for key, row in _KNOWN_MARKERS.items() if key in template.source)
    markers = next(known, None)
    if markers is None:
        return Frame(asked, end=end)
    return _placed(replace(markers, header=asked, end=markers.end + end))


def _shared_header(opening: str, *prompts: str) -> str:
    """The start that every kind of reply has, short of the marker that opens the reasoning."""
    length = min(Prefix.similarity(opening, prompt) for prompt in prompts)
    tags = list(TAG.finditer(opening))
    for tag in tags:
        is_opener = tag is tags[-1] and not opening[tag.end() :].strip()
        if tag.start() < length and (length < tag.end() or is_opener):
            return opening[: tag.start()]
    return opening[:length]


def _placed(frame: Frame) -> Frame:
    """If the header already opens the reasoning, its way of doing so wins over the table's."""
    opener = frame.open.strip()
    own = regex.search(rf"(?r){regex.escape(opener)}\s*", frame.header) if opener else None
    if own is None:
        return frame
    switch = frame.switch.strip() if own[0] == opener != frame.open else frame.switch
    return replace(frame, header=frame.header[: own.start()], open=own[0], switch=switch)


def _find_efforts(template: Template) -> tuple[str, ...]:
    if "reasoning_effort" not in template.source:
        return ()
    prompts = {e: _attempt(template.bind(reasoning_effort=e), [_USER]) for e in _EFFORTS}
    accepted = tuple(effort for effort, prompt in prompts.items() if prompt)
    return accepted if len({prompts[effort] for effort in accepted}) > 1 else ()
