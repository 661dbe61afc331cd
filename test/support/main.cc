// Alone in its file, because the fuzzer links the rest of the support and has its own.
#include "test/support/environment.h"

int main(int argc, char** argv) { return tw::test::RunTests(argc, argv); }
