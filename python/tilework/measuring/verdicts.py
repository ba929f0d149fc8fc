"""What is worth doing about each kernel of a program."""

from typing import Any

from tilework.measuring.calls import Call
from tilework.measuring.ceilings import Ceilings
from tilework.measuring.fusion import fusions_in
from tilework.measuring.work import total_of

WORTHWHILE = 1.03
"""The least gain, end to end, for which anything is advised."""
NEAR_ROOFLINE = 0.75


def _gain(seconds: float, saved: float) -> float:
    """Amdahl's law."""
    return seconds / max(seconds - saved, seconds / 1000)


def _verdict(kernel: dict[str, Any], fusion: dict[str, Any] | None) -> tuple[str, str]:
    share = kernel.get("share_of_roofline")
    is_near = share is not None and share >= NEAR_ROOFLINE
    if fusion and fusion["gain"] >= WORTHWHILE and (is_near or fusion["gain"] >= kernel["gain_if_perfect"]):
        return "fuse", f"one kernel for {' + '.join(fusion['kernels'])} could gain {fusion['gain']:.2f}x"
    if kernel["gain_if_perfect"] < WORTHWHILE or is_near:
        return "leave", "it is near its roofline" if is_near else "perfecting it would hardly show"
    if kernel.get("bound") == "launch":
        return "fuse", "it does too little for a launch of its own"
    gain = f"could gain {kernel['gain_if_perfect']:.2f}x"
    if kernel["is_tuned"]:
        return "hand-write", f"it is tuned and still far from its roofline, where it {gain}"
    return "tune", f"{'autotuning' if kernel['owner'] == 'tilework' else 'a tuned tile kernel'} {gain} at most"


def judge(calls: list[Call], seconds: float, ceilings: Ceilings) -> dict[str, Any]:
    """`calls` are in order, and ran within `seconds`. The kernels come back with the most to gain first."""
    fusions: list[dict[str, Any]] = [
        fusion | {"gain": _gain(seconds, fusion["seconds_saved"])} for fusion in fusions_in(calls, ceilings)
    ]
    groups: dict[tuple[str, str], list[Call]] = {}
    for call in calls:
        groups.setdefault((call.name, call.owner), []).append(call)
    kernels = []
    for (name, owner), group in groups.items():
        spent = max(sum(call.seconds for call in group), 1e-12)
        kernel: dict[str, Any] = {"name": name, "owner": owner, "calls": len(group), "seconds": spent, "work": None}
        if works := [call.work for call in group if call.work]:
            work = total_of(works)
            kernel |= {"work": work.to_json()} | ceilings.place(work, spent)
        kernel["share_of_time"] = spent / seconds
        kernel["is_tuned"] = all(call.is_tuned for call in group)
        kernel["gain_if_perfect"] = _gain(seconds, max(0, spent - kernel.get("least_seconds", 0)))
        fusion = next((fusion for fusion in fusions if name in fusion["kernels"]), None)
        kernel["verdict"], kernel["reason"] = _verdict(kernel, fusion)
        kernel["gain"] = max(kernel["gain_if_perfect"], fusion["gain"] if fusion else 1)
        kernels.append(kernel)
    kernels.sort(key=lambda kernel: (kernel["verdict"] == "leave", -kernel["gain"], -kernel["seconds"]))
    return {"kernels": kernels, "fusions": fusions}
