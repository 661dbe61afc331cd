// A library for LD_PRELOAD that shows cpuinfo an invented machine: the files that describe the CPU
// are opened under $TILEWRIGHT_FAKE_SYSTEM instead. QEMU's own -L cannot do this, since it falls
// back to the host's files, and its newer versions answer for /proc/cpuinfo themselves.
#include <linux/fcntl.h>  // Not <fcntl.h>, which may rename open() or define it inline.
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

extern "C" int open(const char* path, int flags, unsigned mode) {
  std::string file = path;
  const char* root = std::getenv("TILEWRIGHT_FAKE_SYSTEM");
  if (root != nullptr && (file == "/proc/cpuinfo" || file.starts_with("/sys/devices/system/cpu"))) {
    file.insert(0, root);
  }
  return static_cast<int>(syscall(SYS_openat, AT_FDCWD, file.c_str(), flags, mode));
}

extern "C" int open64(const char* path, int flags, unsigned mode) {
  return open(path, flags | O_LARGEFILE, mode);
}
