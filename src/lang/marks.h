// Texts on ordinary ops, by which the front end tells the checker what compiled code has no need to know.
// A function that has them is only ever interpreted.
#pragma once

#include <string_view>

namespace tilework::lang::marks {

/// On a `hint`: the zero that stands in for a load's missing `other`.
inline constexpr std::string_view kNoOther = "no other";
/// On a `hint`: the checker replaces each element by 1 in its lowest bit if it is undefined, and by 0 if not.
inline constexpr std::string_view kIsUndefined = "is undefined";
/// On a `hint`: a value that shared a register with others, and loses the flaws that this alone may have given it.
inline constexpr std::string_view kUnpacked = "unpacked";
/// On an `assert`: a `tl.assume`.
inline constexpr std::string_view kAssumption = "tl.assume";
/// On a `hint`: a value that the next probe shows.
inline constexpr std::string_view kShown = "shown";
/// Starts the text of a `print` that is a probe; see frontend/probes.cpp for the rest.
inline constexpr std::string_view kProbe = "probe ";

}  // namespace tilework::lang::marks
