// Hands a C++ function to the library as the body of a kernel.
#pragma once

#include <cstring>
#include <initializer_list>
#include <string>
#include <type_traits>
#include <utility>

#include "tilework/error.hpp"
#include "tilework/types.hpp"

namespace tilework::inline v1::detail {

/// Makes a tile or a descriptor that is this variable, not a copy of it.
struct Adopt {
  tw_variable variable;
};

template <typename T>
constexpr tw_parameter parameter_of() {
  if constexpr (requires { T::kParameter; }) {
    return T::kParameter;
  } else if constexpr (std::is_enum_v<T>) {
    return parameter_of<std::underlying_type_t<T>>();
  } else if constexpr (Number<T>) {
    return {nullptr, TW_SCALAR, type_of<T>};
  } else {
    static_assert(std::is_constructible_v<T, const char*>,
                  "a kernel's parameter is a Tile, a Pointer, a Descriptor, a number, an enum or a string");
    return {nullptr, TW_TEXT, 0};
  }
}

template <typename T>
T received(const tw_argument& argument) {
  if constexpr (requires { T::kParameter; }) {
    return T(Adopt{argument.value.u64});
  } else if constexpr (parameter_of<T>().kind == TW_SCALAR) {
    T value;
    std::memcpy(&value, &argument.value, sizeof value);
    return value;
  } else {
    return T(argument.value.text);
  }
}

template <typename... Parameters>
struct Signature {
  template <typename Body>
  static decltype(auto) call(Body& body, const tw_argument* arguments) {
    return [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
      return body(received<Parameters>(arguments[kIndex])...);
    }
    (std::index_sequence_for<Parameters...>());
  }

  template <typename Body>
  static tw_kernel* define(const char* name, Body body, std::initializer_list<const char*> names, Place at) {
    tw_parameter parameters[] = {parameter_of<Parameters>()..., {}};
    if (names.size() != 0 && names.size() != sizeof...(Parameters)) {
      throw Error(
          tw_error_new("bad-kernel", (std::string(name) + " needs one name for each parameter, or none").c_str()));
    }
    for (std::size_t i = 0; i < names.size(); ++i) parameters[i].name = names.begin()[i];
    const auto trace = [](void* user, const tw_argument* arguments, std::size_t, tw_variable*) {
      return caught([&] { call(*static_cast<Body*>(user), arguments); });
    };
    const auto release = [](void* user) { delete static_cast<Body*>(user); };
    tw_kernel* kernel = nullptr;
    check(tw_kernel_define(name, at, parameters, sizeof...(Parameters), {trace, new Body(std::move(body))}, release,
                           &kernel));
    return kernel;
  }
};

template <typename... Parameters>
Signature<std::remove_cvref_t<Parameters>...> signature_of(void (*)(Parameters...));
template <typename Class, typename... Parameters>
Signature<std::remove_cvref_t<Parameters>...> signature_of(void (Class::*)(Parameters...) const);
template <typename Body>
decltype(signature_of(&Body::operator())) signature_of(const Body&);

template <typename Body>
tw_kernel* define(const char* name, Body body, std::initializer_list<const char*> names, Place at) {
  static_assert(
      requires { signature_of(body); }, "a kernel returns void, and its parameters cannot be `auto`");
  return decltype(signature_of(body))::define(name, std::move(body), names, at);
}

}  // namespace tilework::inline v1::detail
