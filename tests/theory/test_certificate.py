import json
from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest

from stagewise.theory import Certificate, holdout_certificate, stump_certificate

HOLDOUT = holdout_certificate(np.arange(1000) < 50, family_size=np.int64(100))
STUMPS = stump_certificate(np.linspace(-0.1, 2, 5000), [1, -1], n_splits=10)


def test_prints_every_part_and_rounds_the_bound_up():
    text = str(HOLDOUT)
    assert "at least 95%, the error on new rows is at most 7.68%" in text  # 7.6729%
    words = " ".join(text.split())
    for part in ("term 5.00%", "penalty 2.67%", "(K) 100", "(n) 1,000", "δ 0.05"):
        assert part in words
    assert all(assumption in words for assumption in HOLDOUT.assumptions)
    assert "vacuous" not in text


def test_stumps_print_the_classical_bound_beside_their_own():
    assert "the classical margin bound is" in str(STUMPS)


@pytest.mark.parametrize(
    ("bound", "n_classes", "vacuous"), [(0.499, 2, False), (0.5, 2, True), (0.7, 4, False)]
)
def test_vacuous_means_no_better_than_guessing(bound, n_classes, vacuous):
    certificate = replace(HOLDOUT, bound=bound, n_classes=n_classes)
    assert certificate.vacuous is vacuous
    assert ("vacuous" in str(certificate)) is vacuous


@pytest.mark.parametrize("certificate", [HOLDOUT, STUMPS])
def test_survives_json(certificate):
    restored = Certificate.from_dict(json.loads(json.dumps(certificate.to_dict())))
    assert restored == certificate
    assert hash(restored) == hash(certificate)
    assert str(restored) == str(certificate)


@pytest.mark.parametrize(
    "damage",
    [
        {"bound": "low"},
        {"bound": 0.01},
        {"n": 0},
        {"method": []},
        {"details": 3},
        {"classical": {}},
    ],
)
def test_damaged_data_is_refused(damage):
    with pytest.raises(ValueError, match=r"certificate|n must be"):
        Certificate.from_dict(HOLDOUT.to_dict() | damage)


def test_is_frozen():
    with pytest.raises(FrozenInstanceError):
        HOLDOUT.bound = 0.0
