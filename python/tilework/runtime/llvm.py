"""LLVM through llvmlite. The CPU and AMD targets import this when a kernel first misses the disk cache."""

from functools import cache

try:
    from llvmlite import binding  # type: ignore[import-untyped]
except OSError as error:  # Its library did not load.
    raise ImportError(str(error)) from error

if binding.llvm_version_info < (16,):
    raise ImportError(f"its LLVM is version {binding.llvm_version_info[0]}, and 16 or later is needed")

binding.initialize_native_target()
binding.initialize_native_asmprinter()


@cache
def _start_amd_target() -> None:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    try:
        binding.Target.from_triple("amdgcn-amd-amdhsa")
    except RuntimeError as error:
        raise ImportError("its LLVM was built without the AMDGPU target") from error


def compile_object(text: str, triple: str) -> bytes:
    triple, _, processor = triple.partition("--")
    if processor:
        _start_amd_target()
    machine = binding.Target.from_triple(triple).create_target_machine(processor, opt=2, reloc="pic", codemodel="small")
    # A module must go before its context does.
    with machine, binding.create_context() as context, binding.parse_assembly(text, context) as module:
        module.verify()
        return bytes(machine.emit_object(module))
