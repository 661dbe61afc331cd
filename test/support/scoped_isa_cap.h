#ifndef TILEWRIGHT_TEST_SUPPORT_SCOPED_ISA_CAP_H_
#define TILEWRIGHT_TEST_SUPPORT_SCOPED_ISA_CAP_H_

#include <cstdlib>
#include <string>

namespace tw::test {

// Sets TILEWRIGHT_MAX_ISA until the end of a scope. An empty name means no cap.
class ScopedIsaCap {
 public:
  explicit ScopedIsaCap(const char* isa) {
    if (const char* previous = std::getenv(kVariable)) previous_ = previous;
    setenv(kVariable, isa, 1);
  }
  ScopedIsaCap(const ScopedIsaCap&) = delete;
  ScopedIsaCap& operator=(const ScopedIsaCap&) = delete;
  ~ScopedIsaCap() { setenv(kVariable, previous_.c_str(), 1); }

 private:
  static constexpr const char* kVariable = "TILEWRIGHT_MAX_ISA";

  std::string previous_;
};

}  // namespace tw::test

#endif  // TILEWRIGHT_TEST_SUPPORT_SCOPED_ISA_CAP_H_
