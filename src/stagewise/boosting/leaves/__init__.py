"""Leaves that hold more than one number: a vector for all classes, or a constant and slopes."""
