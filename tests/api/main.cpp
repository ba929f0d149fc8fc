#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

int main(int count, char** words) {
  testing::InitGoogleTest(&count, words);
  std::string cache = testing::TempDir() + "tilework-api-XXXXXX";
  if (mkdtemp(cache.data()) == nullptr) return 2;
  setenv("TILEWORK_CACHE_DIR", cache.c_str(), 1);
  const int status = RUN_ALL_TESTS();
  std::filesystem::remove_all(cache);
  return status;
}
