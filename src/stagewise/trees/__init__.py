"""The tree learner, and fitted trees."""
