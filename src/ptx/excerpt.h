// Turns a module that another compiler made into code that can stand inside one of our kernels.
#pragma once

#include <string>
#include <string_view>

namespace tilework::ptx {

/// In the module, this with a number stands for a placeholder, such as $0.
inline constexpr std::string_view kPlaceholder = "tw_placeholder";

/// In the text of an Assembly op, what precedes this belongs outside the kernel.
inline constexpr std::string_view kEndOfDeclarations = "\n// inline\n";

struct Excerpt {
  std::string declarations;  ///< The module's variables and functions, under names that no other module has.
  std::string code;          ///< Only special registers keep their `%`.
  bool isPure = true;
};

/// The module has one entry called `entry`, which has no parameters. With `getsPointers`, no memory counts as constant.
Excerpt excerptOf(std::string_view module, std::string_view entry, bool getsPointers);

}  // namespace tilework::ptx
