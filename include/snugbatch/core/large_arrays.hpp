#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <new>
#include <span>
#include <vector>

#if defined(__linux__)
#include <sys/mman.h>
#endif

// With small pages, a third of the time to plan a large epoch goes on page faults.
namespace snugbatch::detail {

inline constexpr std::size_t huge_page = std::size_t{1} << 21U;

/// Asks for huge pages where whole ones fit. It is only a hint, and nothing depends on the answer.
inline void prefer_huge_pages([[maybe_unused]] void* begin, [[maybe_unused]] std::size_t bytes) noexcept {
#if defined(MADV_HUGEPAGE)
  const std::size_t lead = (huge_page - reinterpret_cast<std::uintptr_t>(begin) % huge_page) % huge_page;
  if (bytes < lead + huge_page) return;
  static_cast<void>(madvise(static_cast<char*>(begin) + lead, (bytes - lead) / huge_page * huge_page, MADV_HUGEPAGE));
#endif
}

inline void prefetch([[maybe_unused]] const void* address) noexcept {
#if defined(__GNUC__)
  __builtin_prefetch(address);
  __asm__ __volatile__("");  // Or g++ drops the call to a function that only prefetches, as having no effect.
#endif
}

/// For arrays that are about to be filled: it leaves new elements unwritten, and puts large arrays on huge pages.
template <class Item>
struct unfilled_allocator {
  using value_type = Item;

  unfilled_allocator() = default;
  template <class Other>
  explicit unfilled_allocator(const unfilled_allocator<Other>& /*other*/) noexcept {}

  [[nodiscard]] Item* allocate(std::size_t count) {
    if (count > (PTRDIFF_MAX - huge_page) / sizeof(Item)) throw std::bad_array_new_length{};
    if (!is_large(count)) return static_cast<Item*>(::operator new(count * sizeof(Item)));
    // A last huge page is worth having only if it would be nearly full.
    const std::size_t needed = count * sizeof(Item);
    const std::size_t bytes = std::max(needed, (needed + huge_page / 8) / huge_page * huge_page);
    void* const items = ::operator new(bytes, std::align_val_t{huge_page});
    prefer_huge_pages(items, bytes);
    return static_cast<Item*>(items);
  }

  void deallocate(Item* items, std::size_t count) noexcept {
    if (is_large(count)) {  // Not `?:`, of which clang 19 runs both arms here.
      ::operator delete(items, std::align_val_t{huge_page});
    } else {
      ::operator delete(items);
    }
  }

  template <class Other>
  void construct(Other* place) noexcept {
    ::new (static_cast<void*>(place)) Other;
  }

  friend bool operator==(unfilled_allocator, unfilled_allocator) noexcept { return true; }

 private:
  [[nodiscard]] static bool is_large(std::size_t count) noexcept { return count * sizeof(Item) >= huge_page * 7 / 8; }
};

template <class Item>
using unfilled_vector = std::vector<Item, unfilled_allocator<Item>>;

inline void reserve_large(std::vector<double>& values, std::size_t count) {
  values.reserve(count);
  prefer_huge_pages(values.data(), values.capacity() * sizeof(double));
}

[[nodiscard]] inline std::vector<double> large_copy(std::span<const double> values) {
  std::vector<double> copy;
  reserve_large(copy, values.size());
  copy.assign(values.begin(), values.end());
  return copy;
}

}  // namespace snugbatch::detail
