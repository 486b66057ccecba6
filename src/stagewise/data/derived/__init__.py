"""Features that are computed from several columns."""
