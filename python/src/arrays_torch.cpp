#include "arrays_torch.h"

#include <dlfcn.h>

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
  torch.storageOffset_ = reinterpret_cast<Query>(dlsym(library, "aoti_torch_get_storage_offset"));
  torch.storageBytes_ = reinterpret_cast<Query>(dlsym(library, "aoti_torch_get_storage_size"));
  if (torch.exchange_->major != 1 || !torch.exchange_->describe || !torch.storageOffset_ || !torch.storageBytes_) {
    return std::nullopt;
  }
  // Where the Python object keeps that pointer is no promise of PyTorch's, so it is checked.
  const nb::object implementation = nb::getattr(tensor, "_cdata", nb::int_(0));
  if (PyLong_AsVoidPtr(implementation.ptr()) != *handleOf(tensor)) return std::nullopt;
  return torch;
}

bool TorchInterface::read(nb::handle object, Tensor& tensor) const {
  if (exchange_->describe(object.ptr(), &tensor.view) != 0) {
    PyErr_Clear();
    return false;
  }
  return storageOffset_(handleOf(object), &tensor.storageOffset) == 0 &&
         storageBytes_(handleOf(object), &tensor.storageBytes) == 0;
}

void* TorchInterface::currentStream(int cudaDevice) const {
  void* stream = nullptr;
  if (exchange_->currentStream(nb::device::cuda::value, cudaDevice, &stream) != 0) throw nb::python_error();
  return stream;
}

}  // namespace tilework::python
