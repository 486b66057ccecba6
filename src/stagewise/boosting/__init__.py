"""The boosting loop, and what feeds and watches it."""
