"""The ways in which a login fails."""

from cardhour.errors import Unreachable


class LoginRefused(Unreachable):
    """Trying again soon could get the whole lab's address banned."""


class LoginNeeded(LoginRefused):
    """A person who answers the site's prompts could get in."""


class PersonNeeded(LoginNeeded):
    """Nothing else could, so it is not tried again."""
