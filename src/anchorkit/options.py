"""Options that are declared once, for the command line, `help()` and a checkpoint alike.

A set of options is a dataclass whose fields are annotated with an `Option`:

    seed: Annotated[int, Option("Seeds every random choice.", limits=(0, 100))] = 0
"""

import inspect
import textwrap
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self, get_args

from anchorkit.errors import AnchorkitError, choose


@dataclass(frozen=True)
class Option:
    """What an option means, and which values it takes.

    Attributes:
        help: A sentence or two, for `--help` and for the docstring.
        metavar: What stands for the value in `--help`. By default it is the choices, or N for a number.
        default_text: What happens without the option, where its default value does not say.
        choices: The words that it takes, in any letter case.
        limits: The least and the greatest number that it takes.
        parse: Checks a value, and returns it in its usual form.
        stored: Whether a checkpoint records it, so that a resumed run keeps it.
        python_only: Whether the command line lacks it.
        aliases: Other flags that the command line takes for it.
        flag: Its flag, if that is not made from its name.
        repeated: Whether its flag may be given several times, which makes a list.
    """

    help: str
    metavar: str | None = None
    default_text: str | None = None
    choices: Collection[str] = ()
    limits: tuple[float, float] | None = None
    parse: Callable[[Any], Any] | None = None
    stored: bool = False
    python_only: bool = False
    aliases: tuple[str, ...] = ()
    flag: str | None = None
    repeated: bool = False

    def checked(self, name: str, value: Any) -> Any:
        """Return the value in its usual form, or raise an error that names the option."""
        words = name.replace("_", " ")
        if self.choices and isinstance(value, str):
            value = choose(value, self.choices, words)
        if self.limits and not self.limits[0] <= value <= self.limits[1]:
            raise AnchorkitError(
                f"{words} is {value}", f"Give from {self.limits[0]:,} to {self.limits[1]:,}."
            )
        return self.parse(value) if self.parse else value


class Declared(NamedTuple):
    """One field of a set of options."""

    name: str
    type: Any
    default: Any
    option: Option


@dataclass(frozen=True, kw_only=True)
class Options:
    """The base of a set of options. `given` names those that the user gave, even at their defaults."""

    given: frozenset[str] = frozenset()

    @classmethod
    def declared(cls) -> list[Declared]:
        """Return the options, with those of the most specific class first."""
        found = {
            field.name: Declared(field.name, parts[0], field.default, parts[1])
            for field in fields(cls)
            if isinstance((parts := get_args(field.type))[-1], Option)
        }
        order = [name for owner in cls.__mro__ for name in inspect.get_annotations(owner) if name in found]
        return [found[name] for name in dict.fromkeys(order)]

    @classmethod
    def parse(cls, **keywords: Any) -> Self:
        """Check a user's keywords. One that is None counts as not given."""
        known = {one.name: one.option for one in cls.declared()}
        if unknown := keywords.keys() - known.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        values = {
            name: known[name].checked(name, value) for name, value in keywords.items() if value is not None
        }
        return cls(given=frozenset(values), **values)


def listed(value: Any) -> tuple[Any, ...]:
    """Parse an option that takes one value or several."""
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def with_keywords[Function: Callable[..., Any]](
    function: Function, keywords: list[inspect.Parameter]
) -> Function:
    """Show `keywords` in a function's signature, in place of its `**options`. They still arrive there."""
    signature = inspect.signature(function)
    own = [one for one in signature.parameters.values() if one.kind != one.VAR_KEYWORD]
    added = [one for one in keywords if one.name not in signature.parameters]
    ordered = sorted([*added, *own], key=lambda one: one.kind)
    function.__signature__ = signature.replace(parameters=ordered)  # type: ignore[attr-defined]
    return function


def documents[Function: Callable[..., Any]](options: type[Options]) -> Callable[[Function], Function]:
    """Decorate a function of `**options`, so that `help()` lists and explains each of them."""

    def decorate(function: Function) -> Function:
        declared = options.declared()
        lines = [
            f"{name}: {option.help}" + (f" Default: {option.default_text}." if option.default_text else "")
            for name, _, _, option in declared
        ]
        entries = [
            textwrap.fill(line, 100, initial_indent=" " * 4, subsequent_indent=" " * 8) for line in lines
        ]
        function.__doc__ = "\n".join([inspect.cleandoc(function.__doc__ or ""), "", "Options:", *entries])
        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters = [inspect.Parameter(one.name, keyword, default=one.default) for one in declared]
        return with_keywords(function, parameters)

    return decorate
