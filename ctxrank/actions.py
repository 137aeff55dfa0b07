"""The User Behavior Insights (UBI) actions that count, whether sent live or imported."""

from typing import Literal, get_args

_Impression = Literal["impression", "view"]
_Conversion = Literal["conversion", "add_to_cart", "purchase"]
Action = Literal["click", _Impression, "dwell", _Conversion]

ACTIONS: tuple[str, ...] = get_args(Action)
IMPRESSIONS: tuple[str, ...] = get_args(_Impression)
CONVERSIONS: tuple[str, ...] = get_args(_Conversion)
