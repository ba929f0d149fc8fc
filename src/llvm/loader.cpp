#include "llvm/loader.h"

#include <elf.h>
#include <sys/mman.h>

#include <array>
#include <cmath>
#include <cstring>
#include <vector>

#include "support/error.h"

namespace tilework::llvm {
namespace {

constexpr uint64_t kPageBytes = 4096;
constexpr uint64_t kNotLoaded = ~uint64_t{0};

/// Reaches a function anywhere in the address space: `jmp [rip + 2]`, two bytes of padding, and the address.
struct Stub {
  std::array<uint8_t, 8> jump{0xFF, 0x25, 2, 0, 0, 0, 0xCC, 0xCC};
  void* target = nullptr;
};

void require(bool holds, std::string_view problem) {
  if (!holds) fail(ErrorKind::Environment, "bad-object", "cannot load the compiled kernel: {}", problem);
}

void* importedFunction(std::string_view name) {
  if (name == "memcpy") return reinterpret_cast<void*>(&memcpy);
  if (name == "memmove") return reinterpret_cast<void*>(&memmove);
  if (name == "memset") return reinterpret_cast<void*>(&memset);
  if (name == "fmaf") return reinterpret_cast<void*>(&fmaf);
  require(name == "fma", strf("it calls {}", name));
  return reinterpret_cast<void*>(static_cast<double (*)(double, double, double)>(&fma));
}

template <typename T>
std::vector<T> recordsIn(std::string_view bytes) {
  std::vector<T> records(bytes.size() / sizeof(T));
  bytes.copy(reinterpret_cast<char*>(records.data()), records.size() * sizeof(T));
  return records;
}

class Linker {
 public:
  explicit Linker(std::string_view object) : object_(object) {
    const auto header = recordsIn<Elf64_Ehdr>(part(0, sizeof(Elf64_Ehdr)))[0];
    require(object.starts_with(ELFMAG) && header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_type == ET_REL &&
                header.e_machine == EM_X86_64,
            "it is not an x86-64 ELF object");
    sections_ = recordsIn<Elf64_Shdr>(part(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)));
    for (const Elf64_Shdr& section : sections_) {
      offsets_.push_back((section.sh_flags & SHF_ALLOC) != 0 ? reserve(section) : kNotLoaded);
      if (section.sh_type != SHT_SYMTAB) continue;
      require(section.sh_link < sections_.size(), "its symbols have no names");
      symbols_ = recordsIn<Elf64_Sym>(contents(section));
      names_ = contents(sections_[section.sh_link]);
    }
    stubs_ = (bytes_ + sizeof(Stub) - 1) / sizeof(Stub) * sizeof(Stub);
  }

  size_t imageBytes() const { return stubs_ + (symbols_.size() + 1) * sizeof(Stub); }

  std::map<std::string, void*, std::less<>> linkInto(char* image) const {
    for (size_t i = 0; i < sections_.size(); ++i) {
      if (offsets_[i] != kNotLoaded) contents(sections_[i]).copy(image + offsets_[i], sections_[i].sh_size);
    }
    for (const Elf64_Shdr& section : sections_) {
      if (section.sh_type != SHT_RELA || offsetOf(section.sh_info) == kNotLoaded) continue;
      for (const auto& relocation : recordsIn<Elf64_Rela>(contents(section))) apply(relocation, section.sh_info, image);
    }
    std::map<std::string, void*, std::less<>> exports;
    for (const Elf64_Sym& symbol : symbols_) {
      if (ELF64_ST_BIND(symbol.st_info) != STB_GLOBAL || symbol.st_shndx == SHN_UNDEF) continue;
      exports.emplace(nameOf(symbol), addressOf(symbol, image));
    }
    return exports;
  }

 private:
  std::string_view part(uint64_t offset, uint64_t size) const {
    require(offset <= object_.size() && size <= object_.size() - offset, "it is cut short");
    return object_.substr(offset, size);
  }

  std::string_view contents(const Elf64_Shdr& section) const { return part(section.sh_offset, section.sh_size); }

  uint64_t offsetOf(size_t section) const { return section < offsets_.size() ? offsets_[section] : kNotLoaded; }

  std::string_view nameOf(const Elf64_Sym& symbol) const {
    require(symbol.st_name < names_.size(), "a symbol has no name");
    return names_.substr(symbol.st_name, names_.find('\0', symbol.st_name) - symbol.st_name);
  }

  uint64_t reserve(const Elf64_Shdr& section) {
    require((section.sh_flags & SHF_WRITE) == 0 && section.sh_addralign <= kPageBytes, "it has writable data");
    const uint64_t alignment = std::max<uint64_t>(section.sh_addralign, 1);
    const uint64_t offset = (bytes_ + alignment - 1) / alignment * alignment;
    bytes_ = offset + contents(section).size();
    return offset;
  }

  char* addressOf(const Elf64_Sym& symbol, char* image) const {
    require(offsetOf(symbol.st_shndx) != kNotLoaded && symbol.st_value <= sections_[symbol.st_shndx].sh_size,
            "a symbol lies outside the code");
    return image + offsets_[symbol.st_shndx] + symbol.st_value;
  }

  void apply(const Elf64_Rela& relocation, size_t section, char* image) const {
    const size_t index = ELF64_R_SYM(relocation.r_info);
    const size_t kind = ELF64_R_TYPE(relocation.r_info);
    const uint64_t size = sections_[section].sh_size;
    require(index < symbols_.size() && relocation.r_offset < size && size - relocation.r_offset >= sizeof(int32_t),
            "a relocation is out of range");
    const bool imported = symbols_[index].st_shndx == SHN_UNDEF;
    char* target = imported ? nullptr : addressOf(symbols_[index], image);
    const bool throughTable = kind == R_X86_64_GOTPCREL || kind == R_X86_64_GOTPCRELX || kind == R_X86_64_REX_GOTPCRELX;
    require(throughTable || kind == R_X86_64_PC32 || kind == R_X86_64_PLT32,
            strf("it has relocations of type {}", kind));
    if (imported || throughTable) {
      const Stub stub{.target = imported ? importedFunction(nameOf(symbols_[index])) : target};
      target = image + stubs_ + index * sizeof stub;
      std::memcpy(target, &stub, sizeof stub);
      if (throughTable) target += offsetof(Stub, target);
    }
    char* const place = image + offsets_[section] + relocation.r_offset;
    const auto distance = static_cast<uint32_t>(static_cast<uint64_t>(target - place) + relocation.r_addend);
    std::memcpy(place, &distance, sizeof distance);
  }

  std::string_view object_;
  std::vector<Elf64_Shdr> sections_;
  std::vector<uint64_t> offsets_;  ///< Of each section in the image.
  std::vector<Elf64_Sym> symbols_;
  std::string_view names_;
  uint64_t bytes_ = 0;
  uint64_t stubs_ = 0;  ///< Where the stubs start; each symbol has room for one.
};

}  // namespace

LoadedObject::LoadedObject(std::string_view object) {
  const Linker linker(object);
  image_ = Mapping(linker.imageBytes());
  exports_ = linker.linkInto(image_.data());
  require(mprotect(image_.data(), image_.size(), PROT_READ | PROT_EXEC) == 0, "the system forbids executable memory");
}

void* LoadedObject::find(std::string_view symbol) const {
  const auto found = exports_.find(symbol);
  return found != exports_.end() ? found->second : nullptr;
}

}  // namespace tilework::llvm
