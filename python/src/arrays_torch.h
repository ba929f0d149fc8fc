// PyTorch tensors through C interfaces alone: DLPack's exchange table, and PyTorch's stable ABI for the storage.
#pragma once

#include <nanobind/ndarray.h>

#include <cstdint>
#include <optional>

namespace tilework::python {

namespace nb = nanobind;

class TorchInterface {
 public:
  /// Nothing if this PyTorch lacks one of the interfaces. `tensor` is a torch.Tensor.
  static std::optional<TorchInterface> find(nb::handle tensor);

  struct Tensor {
    nb::dlpack::dltensor view;
    int64_t storageOffset = 0;  ///< In elements.
    int64_t storageBytes = 0;
  };

  /// False for a tensor without plain memory, such as a sparse one.
  bool read(nb::handle object, Tensor& tensor) const;
  void* currentStream(int cudaDevice) const;

 private:
  struct ExchangeTable;
  using Query = int32_t (*)(void* handle, int64_t* result);

  const ExchangeTable* exchange_ = nullptr;
  Query storageOffset_ = nullptr;
  Query storageBytes_ = nullptr;
};

}  // namespace tilework::python
