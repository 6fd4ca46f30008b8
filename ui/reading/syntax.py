"""Markdown as models write it: CommonMark with tables and LaTeX, less whatever hides text."""

import re

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

MAX_NESTING = 24
"""A list in a list counts as two levels."""
HIDDEN_PIPE = "\ufdd0"
"""A noncharacter, which stands for a `|` that does not divide table cells."""

_FORMULA = re.compile(
    r"""
      \\\[ (?P<bracketed>.+?) \\\]
    | \$\$ (?P<doubled>.+?) \$\$
    | \\\( (.+?) \\\)
    # Prices and shell variables have a space before the next dollar sign, or a word after it.
    | (?<![\w$]) \$ (?![\s$]) ((?:\\.|[^$`\\\n])+?) (?<!\s) \$ (?!(?!th\b)[\w{])
    # Some models pad both ends. Words of prose between the signs speak against that.
    | (?<![\w$]) (?<!\d[ ]) \$[ ] (?!\|[ ]) ((?:(?!(?<=[ ])[a-z]{3,}[ ])[^$`\n])+?) [ ]\$ (?!\w)
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_LITERAL = re.compile(
    r"""
      (?<=[\w)\]]) \* (?=[\w(])   # 2*3*4
    | (?<=[\w)\]]) \*\* (?=\d)    # x**2
    | __[a-z]+__                  # __init__
    | \\ (?=\n)
    """,
    re.VERBOSE | re.ASCII,
)
_TABLE_ROW = re.compile(r"^[ >]*\|.*", re.MULTILINE)
_CODE_SPAN_OR_FORMULA = re.compile(rf"`[^`]+` | {_FORMULA.pattern}", _FORMULA.flags)
_BARE_PIPE = re.compile(r"(?<!\\)\|")
_WEB_OR_MAIL = re.compile(r"https?://|mailto:", re.IGNORECASE)


def hide_pipes(text: str) -> str:
    """Models do not escape the bars of `P(A|B)` in a table. Every index stays the same."""

    def in_span(span: re.Match[str]) -> str:
        is_code = span[0].startswith("`")
        return (
            _BARE_PIPE.sub(HIDDEN_PIPE, span[0]) if is_code else span[0].replace("|", HIDDEN_PIPE)
        )

    return _TABLE_ROW.sub(lambda row: _CODE_SPAN_OR_FORMULA.sub(in_span, row[0]), text)


def _formula(state: StateInline, silent: bool) -> bool:
    match = _FORMULA.match(state.src, state.pos, state.posMax)
    if match and not silent:
        token = state.push("formula", "", 0)
        token.markup, token.content = match[0], match[match.lastindex or 0]
        token.block = match.lastgroup is not None
    state.pos = match.end() if match else state.pos
    return bool(match)


def _literal(state: StateInline, silent: bool) -> bool:
    match = _LITERAL.match(state.src, state.pos, state.posMax)
    if match and not silent:
        state.pending += match[0]
    state.pos = match.end() if match else state.pos
    return bool(match)


def _newline(state: StateInline, silent: bool) -> bool:
    """Every line break counts, and the next line keeps its indentation."""
    if state.src[state.pos] != "\n":
        return False
    if not silent:
        state.push("softbreak", "", 0)
    state.pos += 1
    return True


def _link(state: StateInline, silent: bool) -> bool:
    """An image or a link without a label stays as it is written."""
    start = state.pos
    if state.src.startswith("[]", start) or state.src[start - 1 : start] == "!":
        return False
    if not rules_inline.link(state, silent):
        return False
    if not silent:
        state.tokens[-1].meta["source"] = state.src[start : state.pos]
    return True


def _formula_lines(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """Keeps a formula's lines in one paragraph, also those that look like list items."""

    def line(number: int) -> str:
        return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]]

    text = line(first)
    if "\\]" not in text.rpartition("\\[")[2] and "\\[" in text:
        closer = "\\]"
    elif text.count("$$") % 2 and (text.startswith("$$") or text.endswith("$$")):
        closer = "$$"
    else:
        return False
    last = first
    for last in range(first + 1, end):
        if state.isEmpty(last) or line(last).startswith(("```", "~~~")):
            return False
        if closer in line(last):
            break
    if not silent:
        state.line = last + 1
        state.push("paragraph_open", "p", 1).map = [first, state.line]
        token = state.push("inline", "", 0)
        token.content = state.getLines(first, state.line, state.blkIndent, False).strip()
        token.map = [first, state.line]
        state.push("paragraph_close", "p", -1)
    return True


class _Markdown(MarkdownIt):
    def __init__(self) -> None:
        super().__init__("commonmark", {"html": False, "maxNesting": MAX_NESTING})
        self.enable(["table", "strikethrough"])
        # References and underlined headings change text that is already on screen.
        self.disable(["image", "reference", "lheading", "text_join"])
        self.block.ruler.before("paragraph", "formula", _formula_lines, {"alt": ["paragraph"]})
        self.inline.ruler.before("escape", "formula", _formula)
        self.inline.ruler.before("escape", "literal", _literal)
        self.inline.ruler.at("newline", _newline)
        self.inline.ruler.at("link", _link)

    def validateLink(self, url: str) -> bool:
        return bool(_WEB_OR_MAIL.match(url))

    def normalizeLinkText(self, link: str) -> str:
        return link


_MARKDOWN = _Markdown()
normalize_link = _MARKDOWN.normalizeLink


def tokenize(text: str) -> list[Token]:
    return _MARKDOWN.parse(text)
