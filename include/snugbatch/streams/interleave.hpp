#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <ranges>
#include <type_traits>
#include <utility>
#include <vector>

#include <snugbatch/streams/passes.hpp>
#include <snugbatch/streams/source_picker.hpp>

namespace snugbatch {

/// The settings of `interleave`.
struct interleave_options {
  /// Varies the order in which the sources take their turns.
  std::uint64_t seed = 0;
  /// A source that ends starts again, so the proportions hold for ever. Otherwise it drops out, and each sample comes
  /// once. One that has a `set_epoch(number)` is given a new number each time, to shuffle by.
  bool cycle = false;
};

namespace detail {

/// Each `begin()` starts all sources again. It borrows an lvalue `Sources` and owns an rvalue.
template <class Sources>
class interleave_view : public ranges::view_facade<interleave_view<Sources>, ranges::unknown> {
  using source = std::remove_reference_t<source_reference<Sources>>;

 public:
  interleave_view() = default;
  interleave_view(Sources&& sources, std::vector<double> proportions, const interleave_options& options) {
    const auto count = static_cast<std::size_t>(size_of(sources));
    held_.reset(new held{std::forward<Sources>(sources), {std::move(proportions), count, options.seed}, options.cycle});
  }

  /// A view whose sources are told of this pass, or of none.
  [[nodiscard]] interleave_view for_pass(std::optional<std::int64_t> pass) const {
    interleave_view told = *this;
    told.pass_ = pass;
    return told;
  }

  [[nodiscard]] std::uint64_t mixture_fingerprint() const noexcept { return held_ ? held_->picker.fingerprint() : 0; }

 private:
  friend ranges::range_access;

  struct held {
    Sources sources;
    source_picker picker;
    bool cycles = false;
  };

  class walk {
   public:
    walk(std::shared_ptr<held> all, std::optional<std::int64_t> pass)
        : held_{std::move(all)}, picker_{held_->picker}, pass_{pass} {
      for (source& each : held_->sources) tapes_.push_back({&each});
    }

    /// Null at the end. No source is moved on before its next sample is wanted.
    [[nodiscard]] source_iterator<source>* current() {
      while (current_ == nullptr && !picker_.is_spent()) {
        const std::size_t number = picker_.pick(position_);
        tape& own = tapes_[number];
        const bool begins = !own.at;
        source_iterator<source>& at = begins ? own.at.emplace(start(own)) : own.at.value();
        if (!begins) ++at;
        if (at != end_of(*own.range)) {
          current_ = &at;
        } else if (begins) {
          own.at.reset();
          throw_empty_source(number);
        } else if (held_->cycles) {
          own.at.reset();
        } else {
          picker_.retire(number);
        }
      }
      return current_;
    }

    void advance() {
      static_cast<void>(current());
      current_ = nullptr;
      ++position_;
    }

   private:
    struct tape {
      source* range = nullptr;
      std::optional<source_iterator<source>> at{};
      std::int64_t times_read = 0;
    };

    [[nodiscard]] source_iterator<source> start(tape& own) const {
      return begin_pass(*own.range, pass_ ? std::optional{pass_after(*pass_, own.times_read++)} : std::nullopt);
    }

    std::shared_ptr<held> held_;
    source_picker picker_;
    std::optional<std::int64_t> pass_;
    std::vector<tape> tapes_;
    source_iterator<source>* current_ = nullptr;
    std::uint64_t position_ = 0;
  };

  struct cursor {
    using single_pass = std::true_type;
    using value_type = source_sample<source>;
    std::shared_ptr<walk> shared;

    [[nodiscard]] source_reference<source> read() const { return **shared->current(); }
    [[nodiscard]] bool equal(ranges::default_sentinel_t /*end*/) const {
      return !shared || shared->current() == nullptr;
    }
    void next() { shared->advance(); }
  };

  [[nodiscard]] cursor begin_cursor() const { return {held_ ? std::make_shared<walk>(held_, pass_) : nullptr}; }

  std::shared_ptr<held> held_;
  std::optional<std::int64_t> pass_ = 0;
};

template <class Sources>
inline constexpr bool starts_again<interleave_view<Sources>> =
    restartable_source<std::remove_reference_t<source_reference<Sources>>>;

}  // namespace detail

/// One stream of the samples of several, in these proportions by samples, for a `streaming_sampler` to read. The
/// proportions hold over any stretch. `sources` is a container of ranges of one type, such as a `std::vector` of spans
/// or of `ranges::any_view`.
template <class Sources>
[[nodiscard]] auto interleave(Sources&& sources, std::vector<double> proportions,
                              const interleave_options& options = {}) {
  return detail::interleave_view<Sources>{std::forward<Sources>(sources), std::move(proportions), options};
}

}  // namespace snugbatch

template <class Sources>
inline constexpr bool std::ranges::enable_view<snugbatch::detail::interleave_view<Sources>> = true;
