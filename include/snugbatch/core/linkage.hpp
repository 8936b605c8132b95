#pragma once

// A public header NAME.hpp declares, and NAME_impl.hpp defines. By default the first includes the second. With
// SNUGBATCH_COMPILED it does not, and the definitions come from the library that is built from src/.
#ifdef SNUGBATCH_COMPILED
#define SNUGBATCH_INLINE
#else
#define SNUGBATCH_INLINE inline
#endif
