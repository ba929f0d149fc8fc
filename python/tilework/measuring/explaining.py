"""What the compiler made of a kernel, by source line, and what to change."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from tilework import CompiledKernel, SetupError
from tilework.measuring.advice import ADVICE
from tilework.measuring.report import Report, sources_of

Note = dict[str, Any]
_SAID_BY_FACTS = (
    "load pipelined with TMA",
    "store through TMA",
    "load pipelined with cp.async",
    "off the tensor cores",
)
_VECTOR_BYTES = 16
_SMALL_TILE_BYTES = 256
_MOST_BLOCKS = 32


def _note(place: Note, topic: str, text: str, advice: str | None = None) -> Note:
    return {"file": place.get("file"), "line": place.get("line"), "topic": topic, "text": text, "advice": advice}


def _narrowness(fact: Note) -> tuple[str, str | None]:
    if fact["bytes"] < _SMALL_TILE_BYTES or fact.get("vector_bytes") == _VECTOR_BYTES or fact["kind"] == "atomic":
        return "", None
    if fact["contiguous_bytes"] == fact["element_bytes"]:
        if fact["addresses"] == "gather":
            return ": it gathers single elements", "Gather whole rows, so that the last axis of the tile is contiguous."
        return ": it is strided, so neighbouring elements are not neighbours in memory", (
            "Make one axis of the tile run along a stride of 1. Load a wider tile and split or transpose it if need be."
        )
    if fact["contiguous_bytes"] < _VECTOR_BYTES:
        return (
            f": only runs of {fact['contiguous_bytes']} bytes are contiguous",
            "Widen the tile along its contiguous axis.",
        )
    if "vector_bytes" not in fact:
        return "", None
    if fact["aligned_bytes"] < _VECTOR_BYTES:
        return f": its rows are aligned only to {fact['aligned_bytes']} bytes", ADVICE["it is not aligned to 16 bytes"]
    if fact["maskable_bytes"] < _VECTOR_BYTES:
        return ": its mask may cut a vector", ADVICE["its mask may cut a 16-byte piece"]
    return ": a thread holds no longer run of the tile", None


def _access(fact: Note) -> Note:
    stages = f", {fact['stages']} stages deep" if "stages" in fact else ""
    if fact.get("by") == "tma":
        return _note(fact, "memory", f"{fact['kind']} of {fact['bytes']} bytes through TMA{stages}")
    cause, advice = _narrowness(fact)
    if "vector_bytes" in fact:
        how = f"{'cp.async of ' * (fact['by'] == 'copies')}{fact['vector_bytes']} bytes a thread at a time{stages}"
    else:
        how = f"runs of {fact['contiguous_bytes']} contiguous bytes"
    return _note(fact, "memory", f"{fact['kind']} of {fact['tile']} in {how}{cause}", advice)


def _shared(fact: Note) -> Note:
    if fact["kind"] == "shared":
        what = f"{fact['direction']} of {fact['bytes']} bytes of shared memory"
    else:
        name = "layout conversion" if fact["op"] == "convert" else f"exchange for a {fact['op']}"
        what = f"{name} within each {fact['within']}, through {fact['scratch_bytes']} bytes of shared memory"
    ways = fact["conflicts"]
    advice = "Widen the tile's contiguous axis to 32 bytes or more, or transpose it less often." if ways > 2 else None
    return _note(fact, "layout", f"{what}, with {f'{ways}-way' if ways > 1 else 'no'} bank conflicts", advice)


def _product(fact: Note, instructions: dict[tuple[str, int], str], architecture: str) -> Note:
    what = f"{fact['m']} x {fact['n']} x {fact['k']} product of {fact['element']}"
    if fact["unit"] != "scalar":
        return _note(
            fact,
            "product",
            f"{what} on the tensor cores: {instructions.get((fact['file'], fact['line']), fact['unit'])}",
        )
    if architecture.startswith("gfx"):
        cause = "this GPU has no matrix instruction for its type and size"
        advice = "Use 16-bit or int8 operands, with at least 16 rows, 16 columns and a depth of 32 bytes."
    elif fact["element"] == "f64":
        cause, advice = "it is in fp64", "Use fp32 or narrower operands, if their precision is enough."
    elif fact["m"] < 16 or fact["n"] < 8 or fact["k"] * fact["element_bytes"] < 32:
        cause, advice = "it is smaller than one instruction", "Use at least 16 rows, 8 columns and a depth of 32 bytes."
    elif architecture == "sm_75":
        cause, advice = "this GPU has none for its type", "Use fp16 or int8 operands."
    else:
        cause, advice = "it asks for full fp32 precision", 'Use input_precision="tf32", or 16-bit operands.'
    return _note(fact, "product", f"{what} off the tensor cores: {cause}", advice)


def _matrix_instructions(ptx: str) -> dict[tuple[str, int], str]:
    files = dict(re.findall(r'^\.file (\d+) "(.*)"', ptx, re.MULTILINE))
    found, place = {}, ("", 0)
    for file, line, instruction in re.findall(r"\.loc (\d+) (\d+)|\b((?:wgmma\.mma_async|mma)\.sync\S*)", ptx):
        if instruction:
            found[place] = instruction
        else:
            place = files[file], int(line)
    return found


def _remark(remark: str) -> Note:
    parts = re.fullmatch(r"(?s)(?:(.*):(\d+): )?(.*)", remark)
    assert parts is not None
    advice = next((advice for reason, advice in ADVICE.items() if reason in parts[3]), None)
    return _note({"file": parts[1], "line": parts[2] and int(parts[2])}, "schedule", parts[3], advice)


def _resources(compiled: CompiledKernel, facts: list[Note]) -> dict[str, Any]:
    """Registers are known only if there is an assembler."""
    chip = next(fact for fact in facts if fact["kind"] == "multiprocessor")
    blocks = {
        "threads": min(_MOST_BLOCKS, chip["threads"] // compiled.threads),
        "shared memory": chip["shared_bytes"] // max(1, compiled.shared + chip["reserved_bytes"]),
    }
    try:
        registers, spilled, warnings = compiled.n_regs, 4 * compiled.n_spills, compiled.assembler_warnings
        blocks["registers"] = chip["registers"] // (max(1, -(-registers // 8)) * 8 * compiled.threads)
    except SetupError:
        registers, spilled, warnings = None, None, []
    limit = min(blocks, key=blocks.__getitem__)
    return {
        "threads": compiled.threads,
        "registers": registers,
        "spill_bytes": spilled,
        "shared_bytes": compiled.shared,
        "blocks_per_multiprocessor": blocks[limit],
        "occupancy": blocks[limit] * compiled.threads / chip["threads"],
        "limited_by": limit,
        "warnings": warnings,
    }


def _notes(compiled: CompiledKernel, facts: list[Note], resources: dict[str, Any] | None) -> Iterator[Note]:
    instructions = _matrix_instructions(compiled.asm.get("ptx", ""))
    for fact in facts:
        if fact["kind"] in ("load", "store", "atomic"):
            yield _access(fact)
        elif fact["kind"] in ("shared", "exchange"):
            yield _shared(fact)
        elif fact["kind"] == "product":
            yield _product(fact, instructions, compiled._report["architecture"])
        elif fact["kind"] == "role":
            producing = f"load ahead, on {fact['threads']} of their threads"
            doing = {"consumer": "compute", "worker": "run a worker"}.get(fact["role"], producing)
            yield _note(
                {},
                "roles",
                f"{fact['warps']} warps {doing}" + f", with {fact['registers']} registers" * bool(fact["registers"]),
            )
        elif fact["kind"] == "largest_tile" and resources and resources["spill_bytes"]:
            text = f"each thread spills {resources['spill_bytes']} bytes"
            text += f"; this {fact['tile']} alone takes {fact['registers']} registers"
            yield _note(
                fact,
                "registers",
                text,
                "Use smaller tiles or more warps, raise any maxnreg, or keep fewer tiles alive at once.",
            )
    yield from (_remark(remark) for remark in compiled.remarks if not remark.endswith(_SAID_BY_FACTS))


def _explain_one(compiled: CompiledKernel, constants: dict[str, str]) -> dict[str, Any]:
    found = compiled._variant.explain()
    resources = _resources(compiled, found["facts"]) if "ptx" in compiled.asm else None
    repeats = Counter(tuple(note.items()) for note in _notes(compiled, found["facts"], resources))
    notes = sorted(
        (dict(note) | {"count": count} for note, count in repeats.items()),
        key=lambda note: (note["file"] or "", note["line"] or 0),
    )
    return {
        "name": compiled.name,
        "target": compiled._report["architecture"] or compiled.target,
        "constants": constants,
        "resources": resources,
        "notes": notes,
        "facts": found["facts"],
        "stages": dict(found["stages"])
        | {stage: compiled.asm[stage] for stage in ("ptx", "llvm") if stage in compiled.asm},
    }


def explain_all(kernels: Iterable[tuple[CompiledKernel, dict[str, str]]]) -> Report:
    found = [_explain_one(*kernel) for kernel in kernels]
    return Report.of("explain", kernels=found, sources=sources_of(note for kernel in found for note in kernel["notes"]))


def explain(*compiled: CompiledKernel) -> Report:
    """Takes what launches or `warmup` returned. With `warmup(..., target="sm_90a")` it needs no GPU."""
    return explain_all((kernel, {}) for kernel in compiled)
