"""The options that users may pass on to nutpie, and their ranges.

nutpie checks few of them: it samples with target_accept=2, and overrides num_tune without a word.
"""

import math
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

import numpy as np

type Rule = tuple[str, Callable[[Any], bool]]  # what a value must be, and its test


def _number(words: str, within: Callable[[Any], bool], kind: type = Real) -> Rule:
    return words, lambda v: isinstance(v, kind) and not isinstance(v, bool) and within(v)


def _whole(least: int, most: int = 2**31) -> Rule:
    words = f"of at least {least}" if most == 2**31 else f"from {least} to {most}"
    return _number(f"a whole number {words}", lambda v: least <= v <= most, Integral)


def _one_of(*choices: str) -> Rule:
    return " or ".join(map(repr, choices)), lambda v: isinstance(v, str) and v in choices


def _or_none(rule: Rule) -> Rule:
    return f"{rule[0]}, or None", lambda v: v is None or rule[1](v)


def _is_step_method(value: Any) -> bool:
    try:
        return isinstance(value, str) and 0 < float(value) < math.inf
    except ValueError:
        return value in ("dual_average", "adam")


_FLAG: Rule = "True or False", lambda v: isinstance(v, bool | np.bool_)
_TEXT: Rule = "text", lambda v: isinstance(v, str)
_POSITIVE = _number("a positive number", lambda v: 0 < v < math.inf)
_MAXDEPTH = 10  # nutpie's default
_RULES: dict[str, Rule] = {
    "adaptation": _one_of("diag", "draw_diag", "low_rank"),
    "check_turning": _FLAG,
    "cores": _or_none(_whole(1)),
    "early_window_switch_freq": _whole(1),
    "exact_normal_trajectory": _FLAG,
    "extra_doublings": _whole(0, 30),
    "initial_step": _POSITIVE,
    "mass_matrix_eigval_cutoff": _number("a number above 1", lambda v: v > 1),
    "mass_matrix_gamma": _POSITIVE,
    "mass_matrix_switch_freq": _whole(1),
    "max_energy_error": _number("a positive number", lambda v: v > 0),
    "max_step_size": _POSITIVE,
    "maxdepth": _whole(1, 30),
    "microcanonical_trajectory": _FLAG,
    "mindepth": _whole(0, 30),
    "progress_callback": _or_none(("a function", callable)),
    "progress_rate": _whole(1),
    "progress_style": _or_none(_TEXT),
    "progress_template": _or_none(_TEXT),
    "sampler": _one_of("nuts"),
    "save_warmup": _FLAG,
    "step_size_adam_learning_rate": _POSITIVE,
    "step_size_adapt_method": ("'dual_average', 'adam' or a step size as text", _is_step_method),
    "step_size_jitter": _or_none(_number("at least 0 and below 1", lambda v: 0 <= v < 1)),
    "store_divergences": _FLAG,
    "store_gradient": _FLAG,
    "store_mass_matrix": _FLAG,
    "store_transformed": _FLAG,
    "store_unconstrained": _FLAG,
    "target_accept": _number("a number between 0 and 1", lambda v: 0 < v < 1),
    "target_integration_time": _or_none(_POSITIVE),
    "window_switch_freq": _whole(1),
}
_OUR_NAMES = {
    "num_chains": "chains",
    "num_draws": "draws",
    "num_tune": "tune",
    "progress_bar": "progressbar",
    "random_seed": "seed",
}
_UNSUPPORTED = {
    "blocking": "sampling always runs to its end",
    "init_mean": "nutpie ignores it",
    "return_raw_trace": "the draws are always a DataTree",
    "zarr_store": "the draws are kept in memory",
}
# An option that counts only if another has one of these values, and that other's default.
_NEEDS = {
    "mass_matrix_eigval_cutoff": ("adaptation", ("low_rank",), "diag"),
    "mass_matrix_gamma": ("adaptation", ("low_rank",), "diag"),
    "max_step_size": ("step_size_adapt_method", ("dual_average",), "dual_average"),
    "step_size_adam_learning_rate": ("step_size_adapt_method", ("adam",), "dual_average"),
    "target_accept": ("step_size_adapt_method", ("dual_average", "adam"), "dual_average"),
}
_SAME_SETTING = (
    ("exact_normal_trajectory", "microcanonical_trajectory"),
    ("mass_matrix_switch_freq", "window_switch_freq"),
)


def _check_name(name: str) -> None:
    if name in _OUR_NAMES:
        raise TypeError(f"The sampler option {name!r} is overridden. Use {_OUR_NAMES[name]}=.")
    if name in _UNSUPPORTED:
        raise TypeError(f"The sampler option {name!r} is not supported: {_UNSUPPORTED[name]}.")
    if name not in _RULES:
        hints = [f" Did you mean {near!r}?" for near in get_close_matches(name, _RULES, 1, 0.8)]
        message = f"Got an unknown argument {name!r}, which is not a sampler option either."
        raise TypeError(message + "".join(hints))


def check_each_option(options: Mapping[str, Any]) -> None:
    """Check names and ranges alone, as suits options that have been merged with our defaults."""
    for name in options:
        _check_name(name)
    for name, value in options.items():
        words, is_valid = _RULES[name]
        if not is_valid(value):
            raise ValueError(f"{name} must be {words}, not {value!r}.")


def check_sampler_options(options: Mapping[str, Any]) -> None:
    """Check the user's options: a bad name is a TypeError, and a bad value a ValueError."""
    check_each_option(options)
    for name, (other, values, default) in _NEEDS.items():
        if name in options and (given := options.get(other, default)) not in values:
            raise ValueError(f"{name} has no effect with {other}={given!r}.")
    for first, second in _SAME_SETTING:
        if first in options and second in options:
            raise ValueError(f"{first} and {second} override each other. Give only one.")
    if options.get("mindepth", 0) > (most := options.get("maxdepth", _MAXDEPTH)):
        raise ValueError(f"mindepth must not exceed maxdepth, which is {most}.")
