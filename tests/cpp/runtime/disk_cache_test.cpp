#include "runtime/disk_cache.h"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <atomic>
#include <thread>

#include "runtime/record.h"
#include "support/files.h"
#include "support/format.h"

namespace tilework::runtime {
namespace {

std::vector<FileInfo> entriesOf(const TemporaryFolder& folder) {
  std::vector<FileInfo> entries;
  for (int shard = 0; shard < DiskCache::kShards; ++shard) {
    for (const FileInfo& file : listFiles(strf("{}/{:02x}", folder.path(), shard))) entries.push_back(file);
  }
  return entries;
}

TEST(DiskCache, FindsOnlyWhatWasStored) {
  const TemporaryFolder folder;
  const std::string value("a\0b", 3);
  DiskCache(folder.path(), 1 << 20).store("key", value);
  EXPECT_EQ(DiskCache(folder.path(), 1 << 20).find("key"), value);
  EXPECT_EQ(DiskCache(folder.path(), 1 << 20).find("other"), std::nullopt);
  EXPECT_EQ(DiskCache(folder.path(), 0).find("key"), std::nullopt);
}

TEST(DiskCache, AnyDamageIsAMiss) {
  const TemporaryFolder folder;
  const DiskCache cache(folder.path(), 1 << 20);
  cache.store("key", "some value");
  const std::string path = entriesOf(folder).at(0).path;
  const std::string intact = *readFile(path);
  for (size_t at = 0; at < intact.size(); ++at) {
    std::string flipped = intact;
    flipped[at] ^= 4;
    writeFile(path, flipped);
    EXPECT_EQ(cache.find("key"), std::nullopt) << at;
    writeFile(path, intact.substr(0, at));
    EXPECT_EQ(cache.find("key"), std::nullopt) << at;
  }
}

TEST(DiskCache, AnotherKeysEntryIsAMiss) {
  const TemporaryFolder folder;
  const DiskCache cache(folder.path(), 1 << 20);
  cache.store("one", "1");
  cache.store("two", "2");
  const std::vector<FileInfo> entries = entriesOf(folder);
  const std::string first = *readFile(entries.at(0).path);
  writeFile(entries[0].path, *readFile(entries.at(1).path));
  writeFile(entries[1].path, first);
  EXPECT_EQ(cache.find("one"), std::nullopt);
}

TEST(DiskCache, StaysUnderItsCapacityAndLeavesOtherFilesAlone) {
  const TemporaryFolder folder;
  const std::string foreign = folder.path() + "/00/notes.txt";
  writeFile(foreign, "x");
  constexpr int64_t kCapacity = DiskCache::kShards * 2500;
  const DiskCache cache(folder.path(), kCapacity);
  for (int i = 0; i < 600; ++i) cache.store(strf("{}", i), std::string(1000, 'v'));
  int64_t total = 0;
  for (const FileInfo& entry : entriesOf(folder)) total += entry.bytes;
  EXPECT_LE(total, kCapacity);
  EXPECT_GT(total, kCapacity / 2);
  EXPECT_TRUE(fileInfo(foreign));
}

TEST(DiskCache, AFolderThatCannotBeWrittenKeepsNothing) {
  const TemporaryFolder folder;
  writeFile(folder.path() + "/file", "");
  const DiskCache cache(folder.path() + "/file/cache", 1 << 20);
  cache.store("key", "value");
  EXPECT_EQ(cache.find("key"), std::nullopt);
}

TEST(DiskCache, ReadsNothingThatOthersCanHaveWritten) {
  const TemporaryFolder folder;
  const DiskCache cache(folder.path(), 1 << 20);
  cache.store("key", "value");
  const std::string file = cache.entries().at(0).path;
  for (const std::string& path : {file, file.substr(0, file.rfind('/'))}) {
    chmod(path.c_str(), 0720);
    EXPECT_EQ(cache.find("key"), std::nullopt);
    chmod(path.c_str(), 0700);
    EXPECT_EQ(cache.find("key"), "value");
  }
}

TEST(DiskCache, AnEntryTooLargeToKeepPushesNoOtherOut) {
  const TemporaryFolder folder;
  const DiskCache cache(folder.path(), DiskCache::kShards * 1000);
  cache.store("small", "value");
  for (int i = 0; i < 600; ++i) cache.store(strf("{}", i), std::string(2000, 'v'));
  EXPECT_EQ(cache.find("small"), "value");
}

TEST(DiskCache, ThreadsMakeAnEntryOnceBetweenThem) {
  const TemporaryFolder folder;
  const DiskCache cache(folder.path(), 1 << 20);
  std::atomic<int> made = 0;
  const auto make = [&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    return strf("{}", ++made);
  };
  std::vector<std::thread> threads(8);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      cache.findOrMake(
          "key", [](std::string_view value) { return value == "1"; }, make);
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(made, 1);
}

TEST(FileLock, AWaiterGoesOnWhenItsPatienceEndsOrItsPollThrows) {
  const TemporaryFolder folder;
  const std::string path = folder.path() + "/locks";
  const FileLock held(path, 4, 0);
  const FileLock impatient(path, 4, 0.01);
  const auto interrupt = [] { throw std::runtime_error("interrupted"); };
  EXPECT_THROW(FileLock(path, 4, 1e9, interrupt), std::runtime_error);
  EXPECT_NO_THROW(FileLock(path, 8, 1e9, interrupt));
}

TEST(Record, KeepsAProgramAndRefusesAnyPartOfOne) {
  const gpu::LaunchFormula formula{{{-3, {1, 2}}, {int64_t{1} << 40, {}}}};
  const gpu::TensorMapRecipe map{2, 2, 128, {{formula, {}, 64}, {{}, formula, 8}}};
  const gpu::LaunchStep step{ir::Opcode::Select, ir::Scalar::I64, ir::Scalar::I32, -5, {1, 2, 3}};
  const nvidia::Program program{
      "entry", "text", {384, 1024, true, {map}, 2, true, true, {step}, {0}}, {"one", "two"}, {"+keep"}};
  const std::string bytes = encode(program);
  nvidia::Program copy;
  ASSERT_TRUE(decode(bytes, copy));
  EXPECT_EQ(copy.remarks, program.remarks);
  EXPECT_TRUE(copy.alternatives == program.alternatives && copy.recipe.steps == program.recipe.steps);
  EXPECT_TRUE(copy.recipe.persistent && copy.recipe.tensorMaps == program.recipe.tensorMaps);
  for (size_t size = 0; size < bytes.size(); ++size) EXPECT_FALSE(decode(bytes.substr(0, size), copy));
  EXPECT_EQ(encode(copy), bytes);
}

}  // namespace
}  // namespace tilework::runtime
