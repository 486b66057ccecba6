"""From a user's parameters and arguments to a fitted model, without scikit-learn."""
