// PyTorch tensors through C interfaces alone: DLPack's exchange table, and PyTorch's stable ABI for the storage.
#pragma once

#include <nanobind/ndarray.h>

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

namespace tilework::python {

namespace nb = nanobind;

class TorchInterface {
 public:
  /// Nothing if this PyTorch lacks one of the interfaces. `tensor` is a torch.Tensor.
  static std::optional<TorchInterface> find(nb::handle tensor);

  struct Tensor {
    void* data = nullptr;
    nb::dlpack::dtype type;
    nb::dlpack::device device;
    int64_t storageOffset = 0;  ///< In elements.
    int64_t storageBytes = 0;
  };

  /// False for a tensor without plain memory, such as a sparse one.
  bool read(nb::handle object, Tensor& tensor);

  /// Valid until the tensor changes.
  struct Axes {
    int64_t rank = 0;
    int64_t* shape = nullptr;
    int64_t* strides = nullptr;
  };
  bool read(nb::handle object, Axes& axes) const;

  void* currentStream(int device) const;

 private:
  struct ExchangeTable;
  template <typename Result>
  using Query = int32_t (*)(void* handle, Result* result);
  /// PyTorch's numbers for a layout, an element type, a kind of device and its index.
  using Kind = std::array<int32_t, 4>;
  struct KnownKind {
    Kind kind;
    nb::dlpack::dtype type;
    nb::dlpack::device device;
  };

  const ExchangeTable* exchange_ = nullptr;
  std::array<Query<int32_t>, std::tuple_size_v<Kind>> kindQueries_{};
  Query<void*> data_ = nullptr;
  Query<int64_t> storageOffset_ = nullptr;
  Query<int64_t> storageBytes_ = nullptr;
  Query<int64_t> rank_ = nullptr;
  Query<int64_t*> shape_ = nullptr;
  Query<int64_t*> strides_ = nullptr;
  std::vector<KnownKind> known_;  ///< DLPack describes a tensor several times as slowly, so it is asked once for each.
};

}  // namespace tilework::python
