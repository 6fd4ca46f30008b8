"""Reads a file that the user attaches."""

from pathlib import Path

from app.chat.message import Attachment
from app.chat.reply import printable
from app.errors import UserError

MAX_BYTES = 5_000_000
MAX_FILES = 100


def read_attachments(paths: list[Path]) -> tuple[Attachment, ...]:
    if len(paths) > MAX_FILES:
        raise UserError(f"{len(paths):,} files are over the limit of {MAX_FILES} at a time.")
    try:
        return tuple(map(_read, paths))
    except UserError as error:
        raise UserError(f"{error}{' None of the files was attached.' * (len(paths) > 1)}") from None


def _read(path: Path) -> Attachment:
    name = printable(path.name)
    try:
        if path.exists() and not path.is_file():
            raise UserError(f"{name} is not a file. Attach the files in it instead.")
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{name} is over the limit of {MAX_BYTES // 10**6} MB for attachments.")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UserError(f"Cannot open {name}: {error.strerror}.") from None
    except UnicodeError:
        raise UserError(f"{name} is not UTF-8 text. If it is text, save it as UTF-8.") from None
    if "\0" in text:
        raise UserError(f"{name} holds NUL bytes, so it is binary or not UTF-8 text.")
    return Attachment(name, text)
