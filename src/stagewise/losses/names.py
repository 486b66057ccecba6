"""The losses by name. This module imports nothing, so that help texts can list them at once."""

# The first of each task is its default. Each name leads to a module of this folder and its class.
PATHS = {
    "regression": {
        "squared": "regression.Squared",
        "absolute": "regression.Absolute",
        "huber": "regression.Huber",
        "log_cosh": "regression.LogCosh",
        "quantile": "regression.Quantile",
        "poisson": "likelihoods.Poisson",
        "gamma": "likelihoods.Gamma",
        "tweedie": "likelihoods.Tweedie",
        "gaussian": "likelihoods.Gaussian",
        "cox": "survival.Cox",
    },
    "classification": {
        "log": "classification.Log",
        "softmax": "classification.Softmax",
        "exponential": "classification.Exponential",
        "focal": "classification.Focal",
    },
    "ranking": {"lambdamart": "ranking.LambdaMART"},
}
NAMES = {task: tuple(paths) for task, paths in PATHS.items()}
CLASSES = {
    task: {name: path.partition(".")[2] for name, path in paths.items()}
    for task, paths in PATHS.items()
}
