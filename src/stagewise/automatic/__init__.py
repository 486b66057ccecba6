"""Automatic mode: derive features, fit a few kinds of tree, blend them, and refit the leaves."""
