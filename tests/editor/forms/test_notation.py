import random

from studio.editor.forms.notation import read_loose, read_number, same, summary, write_loose

PIECES = ["", " ", "1", "true", "null", '"', "[", "]", "{", "}", "a", "值", "\n", "${X}", "{x}", "-", ".", "e9", "NaN"]


def random_value(rng, depth=0):
    match rng.randrange(6 if depth < 2 else 4):
        case 0:
            return rng.choice([None, True, False, 0, -3, 1.0, 2.5e-7])
        case 4:
            return [random_value(rng, depth + 1) for _ in range(rng.randrange(3))]
        case 5:
            return {rng.choice(PIECES): random_value(rng, depth + 1) for _ in range(rng.randrange(3))}
    return "".join(rng.choices(PIECES, k=rng.randrange(4)))


def test_any_value_comes_back_from_its_text_unchanged():
    rng = random.Random(1)
    for _ in range(2000):
        value = random_value(rng)
        assert same(read_loose(write_loose(value)), value)
        assert "\n" not in summary(value)


def test_what_is_not_a_plain_number_stays_text():
    assert [read_number(text) for text in (" 3 ", "-.5", "1e3")] == [3, -0.5, 1000.0]
    assert all(read_number(text) == text for text in ("nan", "inf", "1e999", "1_000", "1,5", "٣"))
