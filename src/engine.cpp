// The planner and the samplers, for compiled mode.
#include <snugbatch/core/linkage.hpp>
