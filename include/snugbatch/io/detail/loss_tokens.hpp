#pragma once

// How many of a sample's tokens count in the loss, by the rules of the collators.

#include <snugbatch/io/detail/text.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace snugbatch::io::detail {

inline constexpr double ignored_label = -100;

/// The columns that decide it. The masks come last, that of the padding first among them.
inline constexpr std::array<std::string_view, 5> loss_columns{"input_ids", "labels", "attention_mask",
                                                              "completion_mask", "assistant_masks"};

/// One sample's numbers in each of `loss_columns` that it has.
using loss_lists = std::array<std::optional<std::span<const double>>, loss_columns.size()>;

/// A causal language model predicts each token from those before it, and so never the first.
enum class loss_count : std::uint8_t { labelled, predicted };

[[nodiscard]] inline std::optional<loss_count> loss_count_named(std::string_view field) {
  if (field == "labelled_tokens") return loss_count::labelled;
  return field == "predicted_tokens" ? std::optional{loss_count::predicted} : std::nullopt;
}

[[noreturn]] inline void throw_no_token_list(std::string_view column) {
  throw_bad_input(quote(column), " must be a list with a number for each token, to count those in the loss; if the ",
                  "loss is a mean over samples, set `weight` to samples instead");
}

[[nodiscard]] inline double count_loss_tokens(loss_lists lists, loss_count counted) {
  auto& [ids, labels, attention, completion, assistant] = lists;
  if (!ids && !labels) throw_bad_input("there is no 'input_ids' or 'labels' to count; tokenise the samples first");
  const std::span<const double> targets = labels ? *labels : *ids;
  // An encoder-decoder's labels have nothing to do with its input, or with that input's padding.
  if (counted == loss_count::labelled && labels && (!ids || ids->size() != labels->size())) {
    ids.reset();
    attention.reset();
  }
  for (std::size_t column = 0; column < lists.size(); ++column) {
    const auto& list = lists[column];
    if (!list || list->size() == targets.size()) continue;
    throw_bad_input(quote(loss_columns[column]), " has ", list->size(), " numbers but '",
                    labels ? "labels" : "input_ids", "' has ", targets.size(), "; give it one for each token",
                    column == 0 ? ", or for an encoder-decoder count labelled_tokens" : "");
  }
  const auto marks = [](const auto& mask, std::size_t at) { return !mask || (*mask)[at] != 0; };
  bool has_context = counted == loss_count::labelled;
  double count = 0;
  for (std::size_t at = 0; at < targets.size(); ++at) {
    const bool own_target = counted == loss_count::labelled && ids && (*ids)[at] != targets[at];
    if (!marks(attention, at) && !own_target) continue;
    if (has_context && targets[at] != ignored_label && marks(completion, at) && marks(assistant, at)) ++count;
    has_context = true;
  }
  return count;
}

}  // namespace snugbatch::io::detail
