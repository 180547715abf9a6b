"""Command-line options, made from a dataclass of `anchorkit.options`."""

import functools
import inspect
from collections.abc import Callable
from types import NoneType
from typing import Annotated, Any, get_args

import typer

from anchorkit.options import Declared, Options, with_keywords

Command = Callable[..., None]


def takes(options: type[Options], *, without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Give a command a flag for each of the options. Its `**options` then holds those that were typed."""
    declared = [one for one in options.declared() if not one.option.python_only and one.name not in without]
    names = {one.name for one in declared}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(*arguments: Any, **keywords: Any) -> None:
            typed = {
                name: value for name, value in keywords.items() if name not in names or value is not None
            }
            command(*arguments, **typed)

        parameters = list(map(_parameter, declared))
        run.__annotations__ = command.__annotations__ | {one.name: one.annotation for one in parameters}
        return with_keywords(run, parameters)

    return decorate


def _parameter(declared: Declared) -> inspect.Parameter:
    """Every flag defaults to None, which shows that it was not typed. Its help gives the true default."""
    name, annotation, default, option = declared
    types = set(get_args(annotation) or [annotation]) - {NoneType}
    kind = types.pop() if len(types) == 1 and types <= {bool, int, float} else str
    if option.repeated:
        kind = list[str]
    flag = option.flag or "--" + name.replace("_", "-")
    metavar = None if kind is bool else option.metavar or "|".join(option.choices) or "N"
    if kind is bool and default is not False:
        flag += f"/--no-{flag[2:]}"
    shown = option.default_text or (
        "on" if default is True else None if default is False or default == () else default
    )
    text = option.help if shown is None else f"{option.help}  [default: {shown}]"
    details = typer.Option(flag, *option.aliases, metavar=metavar, help=text, show_default=False)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, details]
    )
