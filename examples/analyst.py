# From a messy export to a report and a saved model. Run it from the repository's root.
from sklearn.model_selection import train_test_split

import stagewise

orders = stagewise.read_table("examples/orders.csv")  # A title, semicolons, 1.234,50 €, N/A, dates.
X, X_test, y, y_test = train_test_split(orders.drop("Returned"), orders["Returned"], random_state=0)
model = stagewise.BoostClassifier().fit(X, y)
model.report("orders.html", X_test, y_test, title="Which orders come back?")
model.save("orders.stagewise")
