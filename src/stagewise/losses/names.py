"""The losses by name. This module imports nothing, so that help texts can list them at once."""

# The first of each task is its default. Each name leads to its class in `stagewise.losses`.
CLASSES = {
    "regression": {
        "squared": "Squared",
        "absolute": "Absolute",
        "huber": "Huber",
        "log_cosh": "LogCosh",
        "quantile": "Quantile",
        "poisson": "Poisson",
        "gamma": "Gamma",
        "tweedie": "Tweedie",
        "gaussian": "Gaussian",
        "cox": "Cox",
    },
    "classification": {
        "log": "Log",
        "softmax": "Softmax",
        "exponential": "Exponential",
        "focal": "Focal",
    },
    "ranking": {"lambdamart": "LambdaMART"},
}
NAMES = {task: tuple(classes) for task, classes in CLASSES.items()}
