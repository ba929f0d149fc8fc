#include "arrays_torch.h"

#include <dlfcn.h>

#include <algorithm>
#include <string>

#include "runtime/targets.h"

namespace tilework::python {

/// DLPackExchangeAPI, major version 1.
struct TorchInterface::ExchangeTable {
  uint32_t major;
  uint32_t minor;
  void* older;
  void* unused[3];
  int (*describe)(void* object, nb::dlpack::dltensor* view);
  int (*currentStream)(int32_t deviceType, int32_t device, void** stream);
};

namespace {

/// The stable ABI's handle is the address of a pointer to the tensor's implementation.
void** handleOf(nb::handle tensor) { return reinterpret_cast<void**>(tensor.ptr() + 1); }

}  // namespace

std::optional<TorchInterface> TorchInterface::find(nb::handle tensor) {
  constexpr const char* kCapsuleName = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(tensor.type(), "__dlpack_c_exchange_api__", nb::none());
  void* library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  if (!library || !PyCapsule_IsValid(capsule.ptr(), kCapsuleName)) return std::nullopt;

  TorchInterface torch;
  torch.exchange_ = static_cast<const ExchangeTable*>(PyCapsule_GetPointer(capsule.ptr(), kCapsuleName));
  bool isComplete = torch.exchange_->major == 1 && torch.exchange_->describe;
  const auto load = [&]<typename Result>(Query<Result>& query, const std::string& name) {
    query = reinterpret_cast<Query<Result>>(dlsym(library, ("aoti_torch_get_" + name).c_str()));
    isComplete &= query != nullptr;
  };
  auto* kindQuery = torch.kindQueries_.begin();
  for (const char* name : {"layout", "dtype", "device_type", "device_index"}) load(*kindQuery++, name);
  load(torch.data_, "data_ptr");
  load(torch.storageOffset_, "storage_offset");
  load(torch.storageBytes_, "storage_size");
  load(torch.rank_, "dim");
  load(torch.shape_, "sizes");
  load(torch.strides_, "strides");
  if (!isComplete) return std::nullopt;
  // Where the Python object keeps that pointer is no promise of PyTorch's, so it is checked.
  const nb::object implementation = nb::getattr(tensor, "_cdata", nb::int_(0));
  if (PyLong_AsVoidPtr(implementation.ptr()) != *handleOf(tensor)) return std::nullopt;
  return torch;
}

bool TorchInterface::read(nb::handle object, Tensor& tensor) {
  void* const handle = handleOf(object);
  Kind kind{};
  for (size_t i = 0; i < kind.size(); ++i) {
    if (kindQueries_[i](handle, &kind[i]) != 0) return false;
  }
  auto known = std::ranges::find(known_, kind, &KnownKind::kind);
  if (known == known_.end()) {
    nb::dlpack::dltensor view;
    if (exchange_->describe(object.ptr(), &view) != 0) {
      PyErr_Clear();
      return false;
    }
    known = known_.insert(known_.end(), {kind, view.dtype, view.device});
  }
  tensor.type = known->type;
  tensor.device = known->device;
  return data_(handle, &tensor.data) == 0 && storageOffset_(handle, &tensor.storageOffset) == 0 &&
         storageBytes_(handle, &tensor.storageBytes) == 0;
}

bool TorchInterface::read(nb::handle object, Axes& axes) const {
  void* const handle = handleOf(object);
  return rank_(handle, &axes.rank) == 0 && shape_(handle, &axes.shape) == 0 && strides_(handle, &axes.strides) == 0;
}

void* TorchInterface::currentStream(int device) const {
  const bool isAmd = device >= runtime::kFirstHipDevice;
  const int32_t type = isAmd ? nb::device::rocm::value : nb::device::cuda::value;
  void* stream = nullptr;
  if (exchange_->currentStream(type, device % runtime::kFirstHipDevice, &stream) != 0) throw nb::python_error();
  return stream;
}

}  // namespace tilework::python
