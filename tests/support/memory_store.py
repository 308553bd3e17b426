"""A second run store, written on the sdk alone."""

import json
import time
from collections import defaultdict

from studio import sdk

_PLACES = defaultdict(dict)


class _Owned:
    def __init__(self, run):
        self.run, run["owner"] = run, self

    def write(self, facts, batch=None, *, durable=False):
        if self.run["owner"] is not self:
            raise sdk.StoreError("the run has another owner")
        self.run["facts"] |= facts
        self.run["log"] += [batch] if batch else []
        self.run["written"] = time.time()

    def release(self, *, finished=False):
        if self.run["owner"] is self:
            self.run["owner"] = None


class MemoryStore(sdk.RunStore):
    type_name = "memory"

    def __init__(self, url):
        self.runs = _PLACES[url]

    def create(self, run_id, facts):
        if run_id in self.runs:
            raise sdk.StoreError("that id is taken")
        self.runs[run_id] = {"facts": dict(facts), "log": [], "written": time.time()}
        return _Owned(self.runs[run_id])

    def take(self, run_id):
        if self.is_owned(run_id):
            raise sdk.StoreError("it is running")
        return _Owned(self.runs[run_id])

    def is_owned(self, run_id):
        return self.runs[run_id]["owner"] is not None

    def last_written(self, run_id):
        return self.runs.get(run_id, {}).get("written")

    def fact(self, run_id, name):
        return json.loads(self.runs[run_id]["facts"][name])

    def batches(self, run_id, after):
        return [json.loads(text) for text in self.runs[run_id]["log"][after:]]

    def ids(self, group=""):
        return iter(sorted((each for each in self.runs if each.rpartition(".")[0] == group), reverse=True))

    def groups(self, prefix=""):
        return sorted({each.partition(".")[0] for each in self.runs if "." in each and each.startswith(prefix)})

    def delete(self, run_id):
        self.take(run_id)
        del self.runs[run_id]
