#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <ranges>
#include <type_traits>
#include <utility>

#include <snugbatch/dispatch/for_rank.hpp>
#include <snugbatch/dispatch/prefetcher.hpp>

namespace snugbatch {

/// An element of `views::prefetch`. Take it apart as `auto& [batch, data]`.
template <class Batch, class Data>
struct loaded_batch {
  /// The batch itself. Its `state()` is that of the loop, and not of the threads that read ahead.
  Batch batch;
  /// What `load` made of it.
  Data data;

  /// For the library's own use. `data` may point into `batch`.
  template <class Load>
  loaded_batch(Batch&& given, Load& load) : batch(std::move(given)), data(std::invoke(load, std::as_const(batch))) {}
};

/// What `views::prefetch` returns: a single-pass view. The threads start at `begin()`, and end with its iterators.
template <std::ranges::view Batches, class Load>
class prefetch_view {
  using batch_type = std::ranges::range_value_t<Batches>;
  using element = loaded_batch<batch_type, std::remove_cvref_t<std::invoke_result_t<Load&, const batch_type&>>>;

  struct source {
    Batches batches;
    Load load;
    prefetch_options options;
    bool is_part_read = false;
  };

  struct pending final : detail::pending_batch {
    pending(batch_type given, Load& loader) : batch(std::move(given)), load_with{loader} {}
    void load() override { loaded.emplace(std::move(batch), load_with); }

    batch_type batch;
    Load& load_with;
    std::optional<element> loaded;
  };

  struct reader final : detail::batch_reader {
    explicit reader(std::shared_ptr<source> given) : from{std::move(given)}, at{std::ranges::begin(from->batches)} {}

    std::unique_ptr<detail::pending_batch> next() override {
      if (std::exchange(has_given, true)) ++at;  // Not sooner: the next batch may be slow to come, or fail.
      if (at == std::ranges::end(from->batches)) return nullptr;
      if constexpr (detail::truly_copyable<batch_type>()) {
        return std::make_unique<pending>(*at, from->load);
      } else {
        return std::make_unique<pending>(std::ranges::iter_move(at), from->load);
      }
    }

    std::shared_ptr<source> from;
    std::ranges::iterator_t<Batches> at;
    bool has_given = false;
  };

 public:
  /// Goes over the loaded batches. Copies share the position.
  class iterator {
   public:
    /// \cond
    using iterator_category = std::input_iterator_tag;
    using difference_type = std::ptrdiff_t;
    using value_type = element;

    iterator() = default;
    explicit iterator(const std::shared_ptr<source>& from)
        : threads_{std::make_shared<detail::prefetcher>(std::make_unique<reader>(from), from->options)},
          from_{from.get()} {}

    [[nodiscard]] element& operator*() const { return *static_cast<pending&>(threads_->current()).loaded; }
    [[nodiscard]] element* operator->() const { return &**this; }
    iterator& operator++() {
      threads_->advance();
      return *this;
    }
    void operator++(int) { ++*this; }

    bool operator==(std::default_sentinel_t /*end*/) const {
      if (!threads_) return true;
      if (!threads_->at_end()) return false;
      if constexpr (!std::ranges::forward_range<Batches>) from_->is_part_read = false;
      return true;
    }
    /// \endcond

   private:
    std::shared_ptr<detail::prefetcher> threads_;
    source* from_ = nullptr;
  };

  prefetch_view() = default;
  /// The same as `batches | views::prefetch(load, options)`.
  prefetch_view(Batches batches, Load load, const prefetch_options& options = {})
      : source_{new source{std::move(batches), std::move(load), options}} {
    detail::validate(options);
  }

  /// `begin()` and `end()` go over the batches from their start. Over a single-pass range, beginning again after a
  /// `break` throws `std::invalid_argument`, since the batches that were read ahead would be missed.
  [[nodiscard]] iterator begin() const {
    if (!source_) return {};
    if (!std::ranges::forward_range<Batches> && std::exchange(source_->is_part_read, true)) {
      detail::throw_invalid_argument(
          "prefetch: an earlier loop left this view before its end, and the batches that it had read ahead are gone; "
          "make a new view that resumes from the state() of the last batch trained on");
    }
    return iterator{source_};
  }
  [[nodiscard]] std::default_sentinel_t end() const noexcept { return {}; }

  /// The number of batches, where it is known.
  [[nodiscard]] auto size() const
    requires std::ranges::forward_range<const Batches> && std::ranges::sized_range<const Batches>
  {
    return std::ranges::size(std::as_const(source_->batches));
  }

 private:
  std::shared_ptr<source> source_;
};

namespace detail {

template <class Batches, class Load>
concept loads_each = !std::is_void_v<std::invoke_result_t<Load&, const std::ranges::range_value_t<Batches>&>>;

template <class Batches, class Load>
consteval bool require_prefetchable() {
  // Named, to keep the compiler's messages short.
  constexpr bool given_range = std::ranges::input_range<Batches>;
  static_assert(given_range,
                "snugbatch: prefetch takes a range of batches, such as sampler.epochs(3) | views::for_rank(rank)");
  constexpr bool loads = !given_range || requires { requires loads_each<Batches, Load>; };
  static_assert(loads,
                "snugbatch: the function of prefetch must take one batch, by const reference, and return what it "
                "loaded; views::for_rank comes first, even on one GPU");
  return given_range && loads;
}

template <class Load>
struct load_ahead {
  Load load;
  prefetch_options options;

  template <class Batches>
  [[nodiscard]] auto operator()(Batches&& batches) const& {
    return load_ahead{*this}(std::forward<Batches>(batches));
  }

  template <class Batches>
  [[nodiscard]] auto operator()(Batches&& batches) && {
    if constexpr (require_prefetchable<Batches, Load>()) {
      return prefetch_view{as_view(std::forward<Batches>(batches)), std::move(load), options};
    }
  }
};

}  // namespace detail

namespace views {

/// `batches | views::prefetch(load)` calls `load(batch)` for the next few batches on other threads, while a plain `for`
/// loop trains on the one at hand. Each element is a `loaded_batch`, and they come in order. `batches` is any range,
/// such as what `for_rank` gives of an epoch, of `epochs()` or of a stream. A further thread reads it.
///
/// What `load` or the range throws reaches the loop as it is, after all the batches before it. Leaving the loop waits
/// for the calls that are under way, and starts no more. A stream will have been read further than the loop, so go on
/// from a batch's `state()`.
///
/// It joins with other adaptors as `for_rank` does. Those before it run on the thread that reads.
template <class Load>
[[nodiscard]] detail::closure<detail::load_ahead<Load>> prefetch(Load load, const prefetch_options& options = {}) {
  return {{std::move(load), options}};
}

}  // namespace views
}  // namespace snugbatch

template <class Batches, class Load>
inline constexpr bool std::ranges::enable_view<snugbatch::prefetch_view<Batches, Load>> = true;
template <class Batches, class Load>
inline constexpr bool ranges::enable_view<snugbatch::prefetch_view<Batches, Load>> = true;
