"""The error that users see."""


class LinkdescError(Exception):
    """A problem that the user can fix. Its message is one line and names the cause."""


class TooLarge(LinkdescError):
    """An input is past a stated limit on size."""
