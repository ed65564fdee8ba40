"""Let a command take a whole group of options as one typed parameter. Typer itself knows only single options."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

type Command = Callable[..., None]


def with_option_groups(command: Command) -> Command:
    """Show Typer the fields of each dataclass parameter, and gather them again when the command is called."""

    @functools.wraps(command)
    def gathering(**options: Any) -> None:
        _call(command, options)

    parameters = list(_single_options(command))
    gathering.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gathering


def _single_options(taker: Callable[..., Any]) -> Iterator[inspect.Parameter]:
    for parameter in inspect.signature(taker).parameters.values():
        if dataclasses.is_dataclass(parameter.annotation):
            yield from _single_options(parameter.annotation)  # type: ignore[arg-type]
        else:
            yield parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)


def _call(taker: Callable[..., Any], options: dict[str, Any]) -> Any:
    arguments = {}
    for name, parameter in inspect.signature(taker).parameters.items():
        is_group = dataclasses.is_dataclass(parameter.annotation)
        arguments[name] = _call(parameter.annotation, options) if is_group else options[name]
    return taker(**arguments)
