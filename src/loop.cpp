// Collating, prefetching and the state's file, for compiled mode.
#include <snugbatch/checkpoint/state_file_impl.hpp>
#include <snugbatch/collating/row_writer_impl.hpp>
#include <snugbatch/dispatch/prefetcher_impl.hpp>
