#pragma once

// The lengths behind `snugbatch compare --demo`, so that benchmarks and tests see the same data as users.
#include "cli/input/distributions.hpp"

using snugbatch::cli::synthetic_lengths;
