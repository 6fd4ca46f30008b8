"""A GGUF's vocabulary, as a `Tokenizer`."""

import ctypes
import hashlib
import weakref
from bisect import bisect_left, bisect_right
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
import regex
from numpy.typing import NDArray

from app.chat.reply import to_bytes, to_text
from app.engine.native import llama
from app.formats.markers import MarkerSet

_CONTROL = llama.LLAMA_TOKEN_ATTR_CONTROL | llama.LLAMA_TOKEN_ATTR_UNKNOWN
# User-defined tokens are markers such as <think>, but also runs of spaces and Gemma's HTML tags.
_TAG_SHAPED = regex.compile(rb"(?s)<.+>|\[.+\]")
_HTML = regex.compile(
    rb"</?(?:[abisu]|h[1-6]|t[rhd]|t(?:able|head|body|foot)|caption|blockquote|strong|em|su[bp]"
    rb"|code|html|body|img|span|[ou]l|li|div|iframe|footer)>"
)
_STRAY_BYTES = regex.compile("([\udc80-\udcff]+)")
# llama.cpp splits BPE text with std::regex, which recurses at each character of a match and
# overflows the stack on a long one. This finds where to cut a run of one kind of character.
_RUNS = (r"[\p{L}\p{M}]", r"\s", r"\p{N}", r"[^ \p{L}\p{N}]")
_LONG_RUN = regex.compile(
    "|".join([*(f"{run}{{500}}" for run in _RUNS), *(f"{run}+(*SKIP)(*FAIL)" for run in _RUNS)])
)
_MAX_REMEMBERED, _ENTRY = 2_000_000, 30
"""In bytes of text. Its tokens take ten times as much, and an entry as much as 30 do."""
_GUARD = b"\x01"
"""Takes the space that SentencePiece puts in front of a text, and merges with nothing after it."""


class Vocabulary:
    def __init__(self, model: object) -> None:
        """Takes over a model that was loaded without its weights."""
        weakref.finalize(self, llama.llama_model_free, model)
        self._vocab = vocab = llama.llama_model_get_vocab(model)
        self.size: int = llama.llama_vocab_n_tokens(vocab)
        self._pieces: dict[int, bytes] = {}
        self._encoded: dict[tuple[bytes, bool], list[int]] = {}
        self._remembered = 0
        self._marker_ids = frozenset(self._find_markers())
        texts = (self.piece(token) for token in self._marker_ids)
        self.markers = MarkerSet(text for text in texts if len(to_text(text)) > 1)
        self.bos = self._marker_text(llama.llama_vocab_bos(vocab))
        self.eos = self._marker_text(llama.llama_vocab_eos(vocab))
        self.adds_bos = bool(llama.llama_vocab_get_add_bos(vocab))
        self.adds_space = b"".join(map(self.piece, self._tokenize(b"a"))) == b" a"
        self.fingerprint = self._fingerprint()
        count = ctypes.c_int32()
        suppressed = llama.llama_vocab_get_suppress_tokens(vocab, ctypes.byref(count))
        self.suppressed: list[int] = [suppressed[index] for index in range(count.value)]

    def piece(self, token: int) -> bytes:
        if (piece := self._pieces.get(token)) is None:
            piece = self._pieces[token] = self._read_piece(token)
        return piece

    def _read_piece(self, token: int) -> bytes:
        buffer = ctypes.create_string_buffer(64)
        size = llama.llama_token_to_piece(self._vocab, token, buffer, len(buffer), 0, True)
        if size < 0:
            buffer = ctypes.create_string_buffer(-size)
            size = llama.llama_token_to_piece(self._vocab, token, buffer, len(buffer), 0, True)
        return buffer.raw[:size]

    def is_marker(self, token: int) -> bool:
        return token in self._marker_ids

    def ends_turn(self, token: int) -> bool:
        return bool(llama.llama_vocab_is_eog(self._vocab, token))

    def encode(self, data: bytes, continuing: bool = False) -> list[int]:
        """Each prompt repeats most of the last one's stretches, so they are remembered."""
        if (tokens := self._encoded.get((data, continuing))) is None:
            if self._remembered > _MAX_REMEMBERED:
                self._encoded, self._remembered = {}, 0
            tokens = self._encoded[data, continuing] = self._encode(data, continuing)
            self._remembered += len(data) + _ENTRY
        return tokens[:]

    def _encode(self, data: bytes, continuing: bool) -> list[int]:
        tokens: list[int] = []
        for index, part in enumerate(map(to_bytes, _STRAY_BYTES.split(to_text(data)))):
            if index % 2:  # llama.cpp would turn these into U+FFFD.
                tokens += [token for byte in part for token in self._spelled(bytes([byte]))]
            elif part and self.adds_space and (continuing or index):
                tokens += self._tokenize(_GUARD + part)[len(self._tokenize(_GUARD)) :]
            else:
                tokens += self._tokenize(part)
        return tokens

    def starting_with(self, prefix: bytes) -> NDArray[np.int32]:
        """The tokens, markers aside, whose text begins with a prefix."""
        pieces, tokens = self._index
        first = bisect_left(pieces, prefix)
        return tokens[first : bisect_right(pieces, prefix, first, key=lambda p: p[: len(prefix)])]

    def prepare_healing(self) -> None:
        """Optional: do in an idle moment what the first healing would otherwise wait for."""
        self.starting_with(b"")

    @cached_property
    def _index(self) -> tuple[list[bytes], NDArray[np.int32]]:
        """Text tokens in the order of their text."""
        pieces = list(map(self._read_piece, range(self.size)))
        tokens = sorted(set(range(self.size)) - self._marker_ids, key=pieces.__getitem__)
        return [pieces[token] for token in tokens], np.array(tokens, np.int32)

    def _spelled(self, text: bytes) -> list[int]:
        return [int(t) for t in self.starting_with(text)[:1] if self.piece(int(t)) == text]

    def _tokenize(self, text: bytes) -> list[int]:
        cuts = [0, *self._cuts_in_long_runs(text), len(text)]
        return [t for start, end in pairwise(cuts) for t in self._tokenize_whole(text[start:end])]

    def _cuts_in_long_runs(self, data: bytes) -> list[int]:
        if llama.llama_vocab_type(self._vocab) != llama.LLAMA_VOCAB_TYPE_BPE:
            return []
        text = to_text(data)
        ends = [0, *(run.end() for run in _LONG_RUN.finditer(text))]
        cuts = list(accumulate(len(to_bytes(text[start:end])) for start, end in pairwise(ends)))
        # A marker ends a run by itself, and has to stay whole.
        markers = self.markers.find(data) if cuts else ()
        return sorted(set(cuts).difference(*(range(*marker) for marker in markers)))

    def _tokenize_whole(self, text: bytes) -> list[int]:
        room = 3 * len(text) + 8  # SentencePiece can spell a space as three byte tokens.
        tokens = (llama.llama_token * room)()
        count = llama.llama_tokenize(self._vocab, text, len(text), tokens, room, False, True)
        assert count >= 0
        return list(tokens[:count])

    def _find_markers(self) -> list[int]:
        markers = []
        for token in range(self.size):
            attributes = llama.llama_vocab_get_attr(self._vocab, token)
            if attributes & _CONTROL:
                markers.append(token)
            elif attributes & llama.LLAMA_TOKEN_ATTR_USER_DEFINED:
                text = self.piece(token)
                is_html = _HTML.fullmatch(text) and self._has_html_tags
                if self.ends_turn(token) or (_TAG_SHAPED.fullmatch(text) and not is_html):
                    markers.append(token)
        return markers

    @cached_property
    def _has_html_tags(self) -> bool:
        """Elsewhere, `<s>` and `</s>` start and end a text."""
        return any(self.piece(token) == b"<table>" for token in self._tokenize_whole(b"<table>"))

    def _marker_text(self, token: int) -> str:
        """llama.cpp fills in an ordinary token where a model has none."""
        return to_text(self.piece(token)) if self.is_marker(token) else ""

    def _fingerprint(self) -> str:
        tokens = np.arange(self.size, dtype=np.int32)
        everything = (self._vocab, tokens.ctypes.data_as(llama.llama_token_p), self.size)
        text = ctypes.create_string_buffer(
            -llama.llama_detokenize(*everything, b"", 0, False, True)
        )
        llama.llama_detokenize(*everything, text, len(text), False, True)
        return f"{self.size}-{hashlib.sha256(text.raw).hexdigest()[:16]}"
