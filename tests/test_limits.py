"""Each stated limit refuses by name before it asks for much memory."""

import sys

import pytest

SCRIPT = """
    import resource, numpy as np
    from scipy import sparse
    from stagewise import AdaBoostClassifier, BoostClassifier, BoostRegressor, load

    rng = np.random.default_rng(0)
    X, y, wide = rng.random((200_000, 2)), rng.random(200_000), rng.random((4096, 2100), "f4")
    BoostRegressor(n_estimators=1).fit(X, y)
    with open("huge", "wb") as file:
        file.write(b"stagewise model\\n")
        file.truncate(5 << 30)

    used = int(open("/proc/self/status").read().partition("VmData:")[2].split()[0]) << 10
    resource.setrlimit(resource.RLIMIT_DATA, (used + (400 << 20),) * 2)
    for case in %r:
        try:
            print(eval(case))
        except ValueError as refusal:
            print(refusal)
"""
REFUSALS = {
    "BoostClassifier().fit(X, y)": "continuous",
    "BoostClassifier().fit(X, np.arange(len(X)))": "limit is 1,000 classes",
    "AdaBoostClassifier().fit(X, np.arange(len(X)) % 257)": "limit for AdaBoost's trees is 256",
    "BoostRegressor().fit(sparse.csr_array((9, 2**33)), y[:9])": "limit is 16,777,216",
    "BoostRegressor(n_estimators=10**30).fit(X, y)": "to 2,147,483,647",
    "BoostRegressor(max_depth=65).fit(X, y)": "max_depth must be a whole number from 1 to 64",
    "BoostRegressor(max_depth=13, growth='symmetric').fit(X, y)": "max_depth is limited to 12",
    "BoostRegressor(max_leaves=10**9).fit(X, y)": "to 65,535",
    "BoostRegressor(max_bins=10**9).fit(X, y)": "max_bins must be a whole number from 2 to 255",
    "BoostRegressor(n_estimators=1, max_depth=12, growth='symmetric').fit(wide, y[:4096])": (
        "histograms, but the limit is 16 GiB"
    ),
    "load('huge')": "limit of 4 GiB",
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cap on memory")
def test_limits_are_named_under_a_memory_cap(python):
    messages = python(SCRIPT % list(REFUSALS)).splitlines()
    for message, expected in zip(messages, REFUSALS.values(), strict=True):
        assert expected in message
