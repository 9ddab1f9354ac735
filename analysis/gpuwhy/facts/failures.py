"""The facts of work that did not run to its end."""

from dataclasses import dataclass

from gpuwhy.profile.format import Card
from gpuwhy.profile.program import Failure


@dataclass(frozen=True)
class FailedLaunch:
    failure: Failure
    card: Card | None


@dataclass(frozen=True)
class HostFailure:
    """A variant of the bench that failed in its host code."""

    message: str
