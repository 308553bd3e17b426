"""A third run store, written on the sdk alone."""

import time
from collections import defaultdict
from dataclasses import dataclass, field

from studio import sdk

_PLACES = defaultdict(dict)


@dataclass
class _Kept:
    entry: sdk.Entry
    owner: sdk.Owner
    words: frozenset = frozenset()
    body: bytes | None = None
    log: list = field(default_factory=list)


class MemoryStore(sdk.RunStore):
    type_name = "memory"

    def __init__(self, url):
        self.kept = _PLACES[url]

    def write(self, changes):
        return [change.id for change in changes if not self._make(change)]

    def _make(self, change):
        if change.is_new:
            self.kept.setdefault(change.id, _Kept(change.entry, change.owner))
        kept = self.kept.get(change.id)
        if kept is None or kept.owner != change.owner:
            return False
        entry = change.entry or kept.entry._replace(written=0)
        own = {"rating": kept.entry.rating, "comment": kept.entry.comment, "written": entry.written or time.time()}
        kept.entry = entry._replace(**own, is_owned=not change.releases)
        kept.words = kept.words if change.words is None else frozenset(change.words)
        kept.body = change.body or kept.body
        kept.log += [(change.number, change.batch)] if change.batch else []
        return True

    def take(self, entry_id, owner):
        kept = self.kept.get(entry_id)
        is_later = kept and None not in (owner.attempt, kept.owner.attempt) and owner.attempt > kept.owner.attempt
        if kept is None or (kept.entry.is_owned and not is_later):
            return None
        kept.owner, kept.entry = owner, kept.entry._replace(is_owned=True)
        return len(kept.log)

    def find(self, query):
        def fits(entry):
            return (
                all(getattr(entry, name) == value for name, value in query.labels.items())
                and query.id in (None, entry.id)
                and (entry.id.startswith(query.id_end) or entry.id.endswith(query.id_end))
                and (query.due_by is None or (entry.due is not None and entry.due <= query.due_by))
                and query.lowest <= entry.position < query.below
            )

        found = [kept.entry for kept in list(self.kept.values()) if fits(kept.entry) and kept.words >= set(query.words)]
        return sorted(found, key=lambda entry: -entry.position)[: query.limit]

    def body(self, entry_id):
        return self.kept[entry_id].body if entry_id in self.kept else None

    def batches(self, entry_id, after):
        return self.kept[entry_id].log[after:] if entry_id in self.kept else []

    def rate(self, entry_id, rating, comment):
        self.kept[entry_id].entry = self.kept[entry_id].entry._replace(rating=rating, comment=comment)

    def delete(self, ids):
        free = {name: kept.entry for name, kept in self.kept.items() if not kept.entry.is_owned}
        gone = [name for name, entry in free.items() if name in ids or (entry.parent in ids and entry.parent in free)]
        return sum(self.kept.pop(name).entry.kind == "run" for name in gone)
