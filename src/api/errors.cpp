#include "api/errors.h"

#include <memory>
#include <new>

namespace tilework::api {
namespace {

/// Made beforehand, since there may be no memory to make it with.
tw_error outOfMemory{Error(ErrorKind::Environment, "out-of-memory", "there is not enough memory")};

const Error& errorIn(const tw_error* error) {
  static const Error kNone(ErrorKind::User, "", "no error");
  return error != nullptr ? error->error : kNone;
}

}  // namespace

tw_error* errorForCurrentException() noexcept {
  try {
    try {
      throw;
    } catch (const Error& error) {
      return new tw_error{error};
    } catch (const std::bad_alloc&) {
      return &outOfMemory;
    } catch (const std::exception& error) {
      return new tw_error{Error(ErrorKind::Internal, "internal", error.what())};
    } catch (...) {
      return new tw_error{Error(ErrorKind::User, "cpp-exception", "a callback threw an exception")};
    }
  } catch (...) {
    return &outOfMemory;
  }
}

void rethrow(tw_error* error) {
  const std::unique_ptr<tw_error, void (*)(tw_error*)> owner(error, tw_error_free);
  if (owner) throw Error(owner->error);
}

}  // namespace tilework::api

using namespace tilework;

const char* tw_error_code(const tw_error* error) { return api::errorIn(error).code().c_str(); }

const char* tw_error_message(const tw_error* error) { return error != nullptr ? error->error.what() : "no error"; }

const char* tw_error_file(const tw_error* error) {
  const SourceSpan& span = api::errorIn(error).span();
  return span ? span.source->path.c_str() : "";
}

int tw_error_line(const tw_error* error) { return api::errorIn(error).span().line; }

tw_error* tw_error_new(const char* code, const char* message) {
  return api::guarded([&] {
    throw Error(ErrorKind::User, code != nullptr ? code : "callback-failed", message != nullptr ? message : "");
  });
}

tw_error* tw_error_copy(const tw_error* error) {
  return error != nullptr ? api::guarded([&] { throw Error(error->error); }) : nullptr;
}

void tw_error_free(tw_error* error) {
  if (error != &api::outOfMemory) delete error;
}
