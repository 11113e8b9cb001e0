"""A local work queue: whichever worker is free takes the costliest episode left."""

import contextlib
import pickle
import sqlite3
from collections.abc import Iterable, Iterator

from motionshards.schema.episode import EpisodeRef


def _connect(path: str) -> contextlib.closing[sqlite3.Connection]:
    database = sqlite3.connect(path, timeout=600)
    database.execute("PRAGMA synchronous = OFF")
    return contextlib.closing(database)


def fill_queue(path: str, refs: Iterable[EpisodeRef]) -> None:
    by_cost = sorted(refs, key=lambda ref: (-ref.source_bytes, ref.id))
    with _connect(path) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS queue (place INTEGER PRIMARY KEY, ref BLOB)")
        database.execute("CREATE TABLE IF NOT EXISTS taken (place INTEGER PRIMARY KEY, worker INTEGER)")
        database.executemany("REPLACE INTO queue VALUES (?, ?)", enumerate(map(pickle.dumps, by_cost), 1))


def take_from_queue(path: str, worker: int) -> Iterator[EpisodeRef]:
    """Takes episodes one at a time, as the caller gets to them. A worker that is run again gets its own back."""
    with _connect(path) as database:
        own = "SELECT ref FROM queue JOIN taken USING (place) WHERE worker = ?"
        rows = database.execute(own, [worker]).fetchall()
        while True:
            yield from (pickle.loads(ref) for (ref,) in rows)
            with database:
                place = database.execute("INSERT INTO taken (worker) VALUES (?)", [worker]).lastrowid
            if not (rows := database.execute("SELECT ref FROM queue WHERE place = ?", [place]).fetchall()):
                return
