#pragma once

#include <functional>
#include <iosfwd>
#include <optional>
#include <string>

#include <snugbatch/checkpoint/checkpoint.hpp>

namespace snugbatch {

/// Saves a state to a file, so that a kill or a power cut at any moment leaves the old file or the new one, whole. What
/// `write_model` writes goes into the same file, so the model and the position can never be from different steps.
///
/// Missing folders are made. If anything fails, it throws and the old file stays. A kill can leave a `PATH.*.tmp`
/// behind, which you may delete. One rank's call is enough, except that `sharded` ranks each need a file of their own.
void save_state(const std::string& path, const checkpoint& state,
                const std::function<void(std::ostream&)>& write_model = nullptr);

/// Reads what `save_state` wrote, and gives the model's part to `read_model`. Only if there is no such file, as in a
/// first run, does it return nothing, which `epochs(count, state)` takes as the start. A file that is damaged throws
/// `checkpoint_error`, and one that cannot be read `std::system_error`.
[[nodiscard]] std::optional<checkpoint> load_state(const std::string& path,
                                                   const std::function<void(std::istream&)>& read_model = nullptr);

}  // namespace snugbatch

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/checkpoint/state_file_impl.hpp>
#endif
