// The manifest readers, for compiled mode.
#include <snugbatch/core/linkage.hpp>
