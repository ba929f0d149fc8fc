// Files that no other user can have written, for what will be run as code.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tilework {

/// Whether it belongs to this user or to root, and nobody else can write to it. What does not exist counts as private.
bool isPrivate(const std::string& path);

/// Nothing unless the file and its folder are private.
std::optional<std::string> readPrivateFile(const std::string& path);

/// Makes a folder, and those missing above it, for this user alone. Returns whether it is there and private.
bool makePrivateFolder(const std::string& path);

/// Readers see the old file or the new one, never a part. Returns false, leaving nothing behind, if it cannot.
bool writePrivateFile(const std::string& path, std::string_view bytes);

}  // namespace tilework
