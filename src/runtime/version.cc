#include "tilewright/version.h"

// Two levels, so that the arguments are expanded before they are quoted.
#define TW_QUOTE(text) #text
#define TW_DOTTED(major, minor, patch) TW_QUOTE(major) "." TW_QUOTE(minor) "." TW_QUOTE(patch)

const char* tw_version() { return TW_DOTTED(TW_VERSION_MAJOR, TW_VERSION_MINOR, TW_VERSION_PATCH); }
