// The dispatcher's threads, for compiled mode.
#include <snugbatch/dispatch/dispatcher_impl.hpp>
