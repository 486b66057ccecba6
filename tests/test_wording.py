import pytest

from stagewise.wording import percent, rounded, shortened


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.012345, "0.0123"), (-2.0, "−2"), (999.7, "1,000"), (1234567.8, "1,234,568"), (-0.0, "0")],
)
def test_numbers_keep_their_whole_part(value, text):
    assert rounded(value) == text


def test_only_none_and_all_are_shown_as_such():
    shares = 0, 1e-9, 0.99999, 1
    assert list(map(percent, shares)) == ["0.0%", "under 0.1%", "over 99.9%", "100.0%"]


def test_long_names_that_differ_at_the_end_stay_apart():
    first, second = (shortened("x" * 100 + end, 20) for end in "12")
    assert first != second
    assert len(first) == 20
