#pragma once

// The parts of range-v3 that the library uses.

#ifdef __NVCC__
#include <type_traits>

// nvcc rewrites `using base::operator T&` in range-v3 0.12's semiregular_box.hpp with the name of another template's
// parameter, which the host compiler then cannot find. The class is never used here, so any type of that name will do.
namespace ranges {
struct _Tp;
}  // namespace ranges
#endif

#include <range/v3/range/concepts.hpp>
#include <range/v3/view/facade.hpp>
