"""How a measurement tells what it is doing."""


class Progress:
    """This one stays silent; the command line's draws a bar."""

    def phase(self, title: str, steps: int | None = None) -> None:
        """A new stretch of work begins, of `steps` samples if that is known."""

    def advance(self, name: str) -> None:
        """One benchmark has been sampled. Several threads may say so at once."""

    def setting_up(self, label: str, seconds: float, line: str) -> None:
        """The set-up of the side called `label` has run for `seconds`, and last printed `line`."""

    def expect(self, seconds: float) -> None:
        """About this long is left of the whole measurement, as far as is known now."""

    def say(self, message: str) -> None:
        """A line that should stay on the screen."""
