"""Stock a bakery, where a loaf too few costs four times as much as a loaf too many."""

import numpy as np

from stagewise import BoostRegressor

rng = np.random.default_rng(0)
weekday, rain = rng.integers(0, 7, 4000), rng.exponential(3, 4000)
demand = rng.poisson(60 + 45 * (weekday >= 5) + 30 * np.exp(-rain / 4))
X = np.column_stack([weekday, rain])
past, future = slice(3000), slice(3000, None)


def cost(demand, baked):
    """Each day's loss, in plain NumPy. Its derivatives are worked out for you."""
    shortfall = demand - baked
    return 4 * np.logaddexp(0, shortfall) + np.logaddexp(0, -shortfall)


print(f"{'Trained for':<16}{'cost a day':>12}{'days sold out':>15}")
for name, loss in ("squared error", "squared"), ("the real cost", cost):
    model = BoostRegressor(loss=loss, n_estimators=100, max_depth=3).fit(X[past], demand[past])
    baked = model.predict(X[future])
    sold_out = np.mean(demand[future] > baked)
    print(f"{name:<16}{cost(demand[future], baked).mean():>12.2f}{sold_out:>15.0%}")
