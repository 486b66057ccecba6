"""The ways in which gradient boosting sizes its steps. Help texts list them, so import nothing."""

# Each is a module of this folder, with a `StepRule` called `RULE`.
STEP_NAMES = "newton", "line_search", "leaf_search"
