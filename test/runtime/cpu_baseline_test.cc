#include <gtest/gtest.h>

#include "tilewright/core.h"

TEST(CpuBaseline, ScalarRunsAnywhere) { EXPECT_TRUE(tw_cpu_supports("scalar")); }
