// The threads that programs run on.
//
// If the process has an OpenMP runtime, as it does with PyTorch, they are that runtime's, since its idle threads would
// otherwise spin on the cores that ours need. Without one, or in the child of a fork, where libgomp hangs, they are a
// pool of our own.
#pragma once

namespace tilework::cpu {

/// What OpenMP would use now, or else OMP_NUM_THREADS, or else the number of cores that the process may run on.
int threadCount();

/// Calls `work` on this thread and on up to `threads` - 1 others, and returns when all calls have. It must not throw.
void runOnThreads(int threads, void (*work)(void*), void* data);

/// Within `work`, a small number that tells this thread from the others, and stays the same from launch to launch.
int threadIndex();

/// Tells the core that this thread is only waiting.
inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#endif
}

}  // namespace tilework::cpu
