"""A register of the classes that implement an interface, by the name that a card gives them."""

from multiclosure.errors import StudyError, nearest


class Registry[T]:
    """The classes of one interface, by name. `noun` says in messages what is registered, such as "model"."""

    def __init__(self, noun: str) -> None:
        self.noun = noun
        self.classes: dict[str, type[T]] = {}

    def add(self, name: str, cls: type[T]) -> None:
        """Register a class. A user's may replace an earlier one of theirs, as when a notebook's cell is run again."""
        if name in self.classes and self.classes[name].__module__.startswith("multiclosure."):
            raise StudyError(f"The name '{name}' belongs to a built-in {self.noun}. Give yours another.")
        self.classes[name] = cls

    def __getitem__(self, name: str) -> type[T]:
        if name not in self.classes:
            raise StudyError(f"There is no {self.noun} called '{name}'. {nearest(name, self.classes)}")
        return self.classes[name]
