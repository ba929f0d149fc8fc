#pragma once

namespace tilework::gpu {

/// What the vendor-neutral passes need to know of a chip.
struct Chip {
  int lanes = 32;
  int warpsPerGroup = 4;  ///< That issue a product together, and trade registers together.
  int threadsPerBlock = 0;
  int threadsPerMultiprocessor = 0;
  int sharedBytesPerBlock = 0;
  int sharedBytesPerMultiprocessor = 0;
  int sharedBytesBesideLoads = 0;  ///< The most that leaves enough cache for a multiprocessor's loads in flight.
  int sharedBytesReserved = 0;     ///< Taken from a multiprocessor for each block, beyond what the block asks for.
  int registersPerMultiprocessor = 0;
  int registersPerThread = 0;
  int registersBesideSums = 40;       ///< What a loop of products needs for addresses, counters and operands.
  int mostWarpsForSums = 8;           ///< Up to which warps are added, to make room for large accumulators.
  bool warpsNeedRows = true;          ///< None is added that would have to share its rows with another.
  bool hasProducers = true;           ///< Warps that only load can give their registers to those that compute.
  bool hasAsynchronousCopies = true;  ///< From global to shared memory.
  bool hasMatrixLoads = true;         ///< From shared memory, eight rows at a time and transposed if need be.
  bool hasMatrixStores = true;
  bool hasFences = false;         ///< That give relaxed atomics an order.
  bool hasPairAtomics = false;    ///< Sums of two f16.
  bool hasVectorAtomics = false;  ///< Sums of up to 16 bytes of f32, f16 or bf16.
};

}  // namespace tilework::gpu
