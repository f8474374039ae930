"""The part of `rig check` that says what a camera's controls are set to, and which it did not take."""

from goodtake.episodes.camera_setup import CameraSetup, ControlName, ControlReadback, ControlSetting
from goodtake.rigs.setup.result import RigCheckResult

_WORDS: dict[ControlName, tuple[str, str]] = {
    "exposure_ms": ("exposure", " ms"),
    "gain": ("gain", ""),
    "white_balance_k": ("white balance", " K"),
    "focus": ("focus", ""),
}
_ROUNDING_SHARE = 0.05
"""A control that is further than this from what was asked has been clamped or ignored, and not rounded."""


def check_controls(camera: str, setup: CameraSetup | None) -> list[RigCheckResult]:
    """Return a warning for each control that is not as the rig file asks, and one line on all the others."""
    subject, results, fine = f"camera {camera}", [], []
    for name, control in setup.controls.items() if setup else ():
        words, unit = _WORDS[name]
        got, asked = _in_words(control.got, unit), _in_words(control.asked, unit)
        if _is_as_asked(control):
            is_rounded = control.asked not in (None, control.got)
            fine.append(f"{words} {got}" + f" (rounded from {asked})" * is_rounded)
        elif control.got is None:
            message = f"It has no control of its {words}, which is therefore not {asked}."
            results.append(RigCheckResult(subject, "warn", message, f"Remove `{name}` from the rig file."))
        else:
            why = f"it refused that ({control.refusal})" if control.refusal else "it went no nearer"
            message = f"Its {words} is {got}, and not {asked}: {why}."
            results.append(RigCheckResult(subject, "warn", message, f"Change `{name}` in the rig file."))
    if fine:
        results.append(RigCheckResult(subject, "ok", f"Read back: {', '.join(fine)}."))
    return results


def _is_as_asked(control: ControlReadback) -> bool:
    if isinstance(control.asked, float) and isinstance(control.got, float):
        return abs(control.got - control.asked) <= _ROUNDING_SHARE * abs(control.asked)
    return control.asked in (None, control.got)


def _in_words(setting: ControlSetting | None, unit: str) -> str:
    return f"{setting:g}{unit}" if isinstance(setting, float) else "automatic"
