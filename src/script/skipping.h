// What becomes unknown when a statement of a kernel file's top level is skipped, or fails part of the way.
#pragma once

#include "script/values.h"

namespace tilework::script {

/// Leaves `cause` in all that the statement could have changed, also through the functions and classes that it names:
/// the names that they declare `global`, and the lists and dictionaries that they do more than read. The names that the
/// statement itself binds are left to the caller. Returns how many steps this took.
int64_t doubtEffects(Interpreter& interpreter, const Statement& statement, const Site& site, const Error& cause);

}  // namespace tilework::script
