"""The way back from a damaged database."""

import shutil
import sqlite3
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from app.chat.notices import count
from app.store.database import BACKUP, FILE
from app.store.failures import DamagedError, explained
from app.store.profile import PROFILE, Profile
from app.store.reading import read_chat, read_fact
from app.store.rows import FactRow, whole
from app.store.store import Store
from app.store.upkeep import backup_time


@dataclass(frozen=True)
class Restored:
    kept: Path | None
    """Where the damaged file is now. None if it was missing."""
    salvaged: int

    @property
    def summary(self) -> str:
        kept = f"The damaged file is kept as {self.kept}"
        return f"{kept}; {count(self.salvaged, 'chat')} could be read from it." if self.kept else ""


def offer(folder: Path) -> str:
    """What `restore` would do, in words."""
    made = backup_time(folder)
    start = f"goes back to the backup of {made:%d %B %Y, %H:%M}," if made else "starts a new file"
    return f"Restore {start} and adds all that can still be read. The damaged file is kept."


def restore(folder: Path) -> Restored:
    """Start from the backup, add all that can still be read, and set the damaged file aside.

    The caller holds the folder's lock, and has no store open.
    """
    path, backup = folder / FILE, folder / BACKUP
    fresh = path.with_suffix(".partial")
    kept = folder / f"damaged-{datetime.now():%Y-%m-%d-%H%M%S-%f}.sqlite"
    with explained(path):
        fresh.unlink(missing_ok=True)
        if backup.exists() and _is_sound(backup):
            shutil.copy(backup, fresh)
        elif backup.exists():
            backup.rename(kept.with_suffix(".backup.sqlite"))
        with closing(Store(fresh, writing=True)) as store:
            salvaged = _salvage(path, store) if path.exists() else 0
        # Nothing has moved until here, so a failure leaves the same choice for the next start.
        for suffix in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                Path(f"{path}{suffix}").rename(f"{kept}{suffix}")
        fresh.rename(path)
    return Restored(kept if kept.exists() else None, salvaged)


def _is_sound(path: Path) -> bool:
    with suppress(DamagedError), closing(Store(path, writing=False)) as store:
        store.check()
        return True
    return False


def _salvage(path: Path, store: Store) -> int:
    """What the damaged file holds is newer than the backup, so it is written over that."""
    chats, salvaged = {entry.id for entry in store.entries()}, 0
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as damaged:
        with suppress(DamagedError), explained(path):
            damaged.execute("PRAGMA writable_schema = ON")  # It then reads a truncated file.
            for (chat,) in damaged.execute("SELECT id FROM chats WHERE deleted IS NULL"):
                chats.add(chat)
        for chat in chats:
            with suppress(DamagedError), explained(path):
                if loaded := read_chat(damaged, chat):
                    store.write(whole(loaded))
                    salvaged += 1
        with suppress(DamagedError), explained(path):
            store.write([FactRow(PROFILE, read_fact(damaged, PROFILE, Profile()))])
    return salvaged
