"""The signals around a ring of buffers, which one role fills by TMA and others read. The explicit examples use it."""

from tilework import gluon
from tilework.gluon import language as gl
from tilework.gluon.language.nvidia.hopper import mbarrier


@gluon.jit
def make_barriers(number: gl.constexpr, arrivals: gl.constexpr):
    barriers = gl.allocate_shared_memory(gl.int64, [number, 1], mbarrier.MBarrierLayout())
    for slot in gl.static_range(number):
        mbarrier.init(barriers.index(slot), arrivals)
    return barriers


@gluon.aggregate
class Ring:
    """Each method takes a `use`: how many times the ring has been filled before."""

    full: gl.shared_memory_descriptor
    empty: gl.shared_memory_descriptor

    @gluon.jit
    def make(slots: gl.constexpr, readers: gl.constexpr):
        return Ring(make_barriers(slots, 1), make_barriers(slots, readers))

    @gluon.jit
    def slot(self, buffers, use):
        return buffers.index(use.to(gl.uint32) % buffers.shape[0])

    @gluon.jit
    def phase(self, use):
        return use.to(gl.uint32) // self.full.shape[0] % 2

    @gluon.jit
    def refill(self, use, nbytes: gl.constexpr):
        """Waits for the readers of the slot, and gives the barrier that the copies into it must signal."""
        mbarrier.wait(self.slot(self.empty, use), self.phase(use) ^ 1)
        mbarrier.expect(self.slot(self.full, use), nbytes)
        return self.slot(self.full, use)

    @gluon.jit
    def acquire(self, use):
        mbarrier.wait(self.slot(self.full, use), self.phase(use))

    @gluon.jit
    def release(self, use, pred=True):
        mbarrier.arrive(self.slot(self.empty, use), pred=pred)
