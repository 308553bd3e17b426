import json
import random

import pytest

from studio.base.values import extended, freeze, refreeze
from studio.engine.state.appends import Appended, built
from studio.store import packing
from studio.store.packing import Packer
from studio.store.unpacking import Unpacker


def changed(rng, value, depth=0):
    if isinstance(value, list) and rng.random() < 0.8:
        cut = rng.randint(0, len(value))
        return rng.choice([[*value, changed(rng, None, depth + 1)], value[:cut], value[cut:], value[::-1]])
    if isinstance(value, dict) and rng.random() < 0.9:
        key = rng.choice("abcde")
        without = {k: v for k, v in value.items() if k != key}
        new = {key: changed(rng, value.get(key), depth + 1)}
        return rng.choice([{**value, **new}, {**value, **new}, without, {**new, **without}, dict(value)])
    if isinstance(value, str) and rng.random() < 0.7:
        return value + "é" * rng.randint(0, 50)
    return rng.choice([None, True, 1, 1.0, "", "x" * 70] + ([[], {}, [1], [True]] if depth < 4 else []))


@pytest.mark.parametrize("memory", [100, 2_000_000])
def test_any_history_of_values_reads_back_exactly(memory, monkeypatch):
    monkeypatch.setattr(packing, "_REMEMBERED_WEIGHT", memory)
    rng, packer, unpacker = random.Random(5), Packer(), Unpacker()
    values = [freeze({})]
    for _ in range(4000):
        values.append(freeze(changed(rng, rng.choice(values[-4:]))))
    packed = [packer.pack(value, rng.choice("ab")) for value in values]
    unpacker.definitions = json.loads(json.dumps(packer.take_definitions()))
    for index in rng.sample(range(len(values)), len(values)):
        assert json.dumps(unpacker.unpack(packed[index])) == json.dumps(values[index])


def test_appended_lists_that_branch_are_built_and_read_back_exactly():
    rng, packer, unpacker = random.Random(5), Packer(), Unpacker()
    versions, expected = [freeze([0])], [[0]]
    for number in range(600):
        index = rng.randrange(max(0, len(versions) - 4), len(versions))
        item = rng.choice([number, True, 1.0, [[number]], "text"])
        before = built(versions[index]) if rng.random() < 0.05 else versions[index]
        versions.append(Appended(before, item, number))
        expected.append([*expected[index], item])
    for index in rng.sample(range(len(versions)), len(versions)):
        value, plain = built(versions[index]), freeze(expected[index])
        assert (json.dumps(value), value.size, value.depth) == (json.dumps(plain), plain.size, plain.depth)
    packed = [packer.pack(built(each) if rng.random() < 0.2 else each, "log") for each in versions]
    unpacker.definitions = json.loads(json.dumps(packer.take_definitions()))
    assert json.dumps([unpacker.unpack(each) for each in packed]) == json.dumps(expected)


def test_long_lists_that_branch_read_back_exactly():
    rng, packer, unpacker = random.Random(5), Packer(), Unpacker()
    values, expected = [freeze([1] * 60)], [[1] * 60]
    for _ in range(600):
        index = rng.randrange(max(0, len(values) - 4), len(values))
        more = rng.choices([1, True, 1.0, [1]], k=rng.randint(0, 2))
        grown = refreeze(values[index] + more, rng.choice(values[-4:]))
        values.append(grown if rng.random() < 0.5 else extended(values[index], more))
        expected.append(expected[index] + more)
    packed = [packer.pack(value, "log") for value in values]
    unpacker.definitions = json.loads(json.dumps(packer.take_definitions()))
    assert json.dumps([unpacker.unpack(each) for each in packed]) == json.dumps(expected)
