"""The failure that ends a run with one message."""


class ScoreboardError(Exception):
    pass
