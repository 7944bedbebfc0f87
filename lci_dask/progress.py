"""What long work tells its watcher."""


class Progress:
    """The silent watcher; subclasses show what they are told."""

    def stage(self, name: str, total: int | None = None) -> None:
        """A stage of `total` steps begins, and the one before it has ended."""

    def advance(self, steps: int = 1) -> None:
        """Steps of the current stage are done."""
