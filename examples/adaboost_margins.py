"""AdaBoost goes on widening its margins after it has stopped making mistakes in training."""

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from stagewise import AdaBoostClassifier
from stagewise.plots import AdaBoostDisplay, BoundDisplay, MarginDisplay, WeightDisplay

X, digits = load_digits(return_X_y=True)
X, X_test, y, y_test = train_test_split(
    X, digits % 2, test_size=0.4, random_state=0
)  # Odd or even.
model = AdaBoostClassifier(n_estimators=300, max_depth=3).fit(X, y)

rounds = 5, 50, 300
print("rounds  training error  test error  least margin")
for count in rounds:
    margins = model.margins(X, y, normalize=True, n_rounds=count)
    error = np.mean(model.predict(X_test, n_rounds=count) != y_test)
    print(f"{count:>6}{np.mean(margins <= 0):>16.2%}{error:>12.2%}{margins.min():>14.3f}")

print(f"\n{model.certify(X_test, y_test)}")

figure, axes = pyplot.subplots(2, 2, figsize=(12, 9), layout="constrained")
AdaBoostDisplay.from_estimator(model, X, y, X_test, y_test, ax=axes[0, 0])
MarginDisplay.from_estimator(model, X, y, rounds=rounds, ax=axes[0, 1])
WeightDisplay.from_estimator(model, X, y, rounds=rounds, ax=axes[1, 0])
BoundDisplay.from_estimator(model, X_test, y_test, ax=axes[1, 1])
figure.savefig("margins.png")
print("\nWrote margins.png")
