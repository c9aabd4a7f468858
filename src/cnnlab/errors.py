"""Failures that a user can fix. The command line prints them without a traceback."""


class CnnlabError(Exception):
    """Says what is wrong and what to do about it."""

    exit_status = 1


class ConfigError(CnnlabError):
    """A wrong config or a wrong use of a command."""

    exit_status = 2


class DataError(CnnlabError):
    """Data that is missing, damaged or unfit for training."""


class RunError(CnnlabError):
    """A run that cannot be opened, written or continued."""
