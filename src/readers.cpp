// The file readers, for compiled mode.
#include <snugbatch/io/detail/cluster_profile_impl.hpp>
#include <snugbatch/io/detail/paths_impl.hpp>
#include <snugbatch/io/detail/plan_file_impl.hpp>
#include <snugbatch/io/detail/small_file_impl.hpp>
#include <snugbatch/io/detail/text_impl.hpp>
#include <snugbatch/io/length_reader_impl.hpp>
#include <snugbatch/io/read_lengths_impl.hpp>
