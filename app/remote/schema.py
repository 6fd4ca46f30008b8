"""The parts of llama-server's answers that are used. Its README and `server-task.cpp` have all."""

from typing import Annotated, Any

from msgspec import Meta, Struct

_Id = Annotated[int, Meta(ge=0)]
_Byte = Annotated[int, Meta(ge=0, le=255)]


class Failure(Struct):
    code: int = 0
    message: str = ""
    type: str = ""


class Refusal(Struct):
    error: Failure


class Defaults(Struct):
    n_ctx: int = 0
    """Of one slot."""
    params: dict[str, Any] | None = None


class Props(Struct):
    default_generation_settings: Defaults
    role: str = ""
    total_slots: int = 1
    chat_template: str = ""
    model_path: str = ""
    bos_token: str = ""
    eos_token: str = ""
    build_info: str = ""


class Facts(Struct):
    n_vocab: Annotated[int, Meta(ge=1, le=2_000_000)]
    vocab_type: int
    size: int


class Listed(Struct):
    id: str
    meta: Facts | None = None


class Listing(Struct):
    data: list[Listed]


class Tokens(Struct):
    tokens: list[int]


class Piece(Struct):
    piece: str | list[_Byte]


class Pieces(Struct):
    tokens: list[Piece]


class Likely(Struct):
    id: _Id
    logprob: float | None


class Probabilities(Likely):
    bytes: list[_Byte]
    """Also those of any tokens that were left out before it."""
    top_logprobs: Annotated[list[Likely], Meta(max_length=255)]


class Reading(Struct):
    total: int
    cache: int
    processed: int


class Chunk(Struct):
    """One event of a stream."""

    content: str = ""
    tokens: list[_Id] = []
    tokens_predicted: int = 0
    completion_probabilities: list[Probabilities] = []
    prompt_progress: Reading | None = None
    stop: bool = False
    stop_type: str = ""
    truncated: bool = False
    error: Failure | None = None
