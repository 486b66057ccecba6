"""Train on the Wisconsin breast cancer table, score rows that were set aside, and report."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from sklearn.datasets import load_breast_cancer
from sklearn.dummy import DummyClassifier
from sklearn.metrics import accuracy_score, log_loss
from sklearn.model_selection import train_test_split

import stagewise

data = load_breast_cancer()
labels = data.target_names[data.target]
table = pa.table(list(data.data.T), names=data.feature_names.tolist())
X, X_test, y, y_test = train_test_split(table, labels, random_state=0)
print(f"Breast cancer: {X.shape[1]} columns, {len(X)} rows to train on, {len(X_test)} to test on")

model = stagewise.BoostClassifier().fit(X, y)
print(f"The model chose {model.n_estimators_} rounds.\n")

print(f"{'On the test rows':<20}{'accuracy':>10}{'log loss':>10}")
for name, fitted in ("stagewise", model), ("class shares alone", DummyClassifier().fit(X, y)):
    accuracy = accuracy_score(y_test, fitted.predict(X_test))
    print(f"{name:<20}{accuracy:>10.3f}{log_loss(y_test, fitted.predict_proba(X_test)):>10.3f}")

print("\nColumns with the largest share of the gain")
for column in np.argsort(-model.feature_importances_)[:3]:
    print(f"{data.feature_names[column]:<30}{model.feature_importances_[column]:>10.0%}")

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "model.stagewise")
    model.save(path)
    same = np.array_equal(stagewise.load(path).predict_proba(X_test), model.predict_proba(X_test))
    print(f"\nSaved in {path.stat().st_size:,} bytes. Same predictions after loading: {same}")

model.report("report.html", X_test, y_test, title="Is the tumour malignant?")
print(f"\nOpen the report in a browser: {Path('report.html').resolve().as_uri()}")
