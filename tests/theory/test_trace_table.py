from stagewise.theory import adaboost_trace, format_trace

Y, RULE = [1, 1, -1, -1], [1, 1, 1, -1]


def lines_of(*arguments, **options):
    text = format_trace(adaboost_trace(*arguments, **options))
    return [" ".join(line.split()) for line in text.splitlines()]


def test_shows_each_rows_weight_and_margin_and_the_two_halves():
    lines = lines_of(Y, [RULE])
    assert lines[0] == "Round 1: error ε = 1/4, α = 0.549306, Z = 0.866025"
    assert lines[2] == "1 +1 +1 right 1/4 1/6 +0.000000 +0.549306 rose"
    assert lines[4] == "3 -1 +1 wrong 1/4 3/6 +0.000000 -0.549306 fell"
    assert lines[6] == "Total new weight: right rows 1/2, wrong rows 1/2"
    assert lines[-1].startswith("Product of Z: 0.866025.")
    assert lines[-1].endswith("which is 1/4.")


def test_shrinkage_leaves_the_wrong_rows_less_than_half():
    wrong = 1 / (1 + 3**0.5)
    expected = f"Total new weight: right rows {1 - wrong:.6f}, wrong rows {wrong:.6f}"
    assert expected in lines_of(Y, [RULE], learning_rate=0.5)


def test_says_why_boosting_stopped():
    lines = lines_of(Y, [RULE, RULE])
    assert sum(line.endswith("same") for line in lines) == 4
    assert "Boosting stops here: the rule is no better than chance" in lines[-3]


def test_claims_no_training_error_bound_from_given_scores():
    assert "need not bound" in lines_of(Y, [RULE], scores=[-9, -9, 9, 9])[-1]
