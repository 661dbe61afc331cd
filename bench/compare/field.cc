#include "bench/compare/field.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "bench/common/text.h"

namespace tw::bench {

Field::Field() {
  // OpenMP workers spin for 200 ms by default. This is still far longer than the gap between two
  // timed calls, so it costs their library nothing.
  setenv("KMP_BLOCKTIME", "2", /*replace=*/1);
}

Peer* Field::Find(const std::string& library, size_t threads) {
  const auto [entry, is_new] = peers_.try_emplace({library, threads});
  if (is_new) entry->second = Load(library, threads);
  return entry->second.get();
}

std::unique_ptr<Peer> Field::Load(const std::string& library, size_t threads) {
  // The build lists its modules, since the file of one that it has dropped may remain.
  std::string cause = "this host has no usable release of it";
  const std::vector<std::string_view> built = Split(TW_PEER_MODULES, ",");
  if (std::ranges::find(built, library) != built.end()) {
    const std::filesystem::path file =
        std::filesystem::read_symlink("/proc/self/exe").replace_filename(library + ".so");
    // Never closed: a library's threads may outlive its peer.
    void* module = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL);
    void* create = module != nullptr ? dlsym(module, "CreatePeer") : nullptr;
    if (create != nullptr) {
      std::unique_ptr<Peer> peer(reinterpret_cast<decltype(&CreatePeer)>(create)(threads));
      versions_[library] = peer->Version();
      return peer;
    }
    cause = dlerror();
  }
  if (versions_.try_emplace(library, "left out: " + cause).second) {
    std::printf("%s is left out: %s\n", library.c_str(), cause.c_str());
  }
  return nullptr;
}

}  // namespace tw::bench
