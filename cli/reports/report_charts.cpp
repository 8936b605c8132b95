#include "cli/reports/report_charts.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "cli/output/text.hpp"
#include "cli/reports/input_report.hpp"

namespace snugbatch::cli {
namespace {

using detail::concat;

std::string pixels(double position) { return fixed(position, 1); }

html svg_line(const char* style, const std::string& x1, double y1, const std::string& x2, double y2) {
  return html::format(R"(<line class="{}" x1="{}" y1="{:.1f}" x2="{}" y2="{:.1f}"></line>)", style, x1, y1, x2, y2);
}

html stretching_svg(double height, const std::string& description, const html& content) {
  return html::format(R"(<svg height="{:.1f}" role="img" aria-label="{}">{}</svg>)", height, description, content);
}

html batch_row(const drawn_batch& batch, double left, double scale, double top, double height) {
  html row = svg_box("padding", left, batch.cost * scale, top, height);
  if (batch.samples.empty()) return row + svg_box("real", left, batch.real * scale, top, height);
  const double padded_width = batch.cost / static_cast<double>(batch.samples.size());
  const bool padded = batch.cost > batch.real * (1 + 1e-9);
  for (const double sample : batch.samples) {
    row += svg_box("real", left, sample * scale, top, height);
    const double width = (padded ? padded_width : sample) * scale;
    // Lines that are any closer blur into the grey of idle time.
    if (width > 0.008) row += svg_line("cut", across(left), top, across(left), top + height);
    left += width;
  }
  return row;
}

struct label_area {
  double left;
  double top;
  double right;
  double bottom;

  [[nodiscard]] bool overlaps(const label_area& other) const noexcept {
    return left < other.right && other.left < right && top < other.bottom && other.top < bottom;
  }
};

/// The nearest free place for a label, looking right first and then in ever wider rings.
label_area place_label(double x, double y, double width, const label_area& frame,
                       const std::vector<label_area>& taken) {
  constexpr double half_height = 7;
  for (int reach = 8; reach < 240; reach += 10) {
    for (const int degrees : {0, 25, -25, 50, -50, 75, -75, 180, 150, -150}) {
      const double angle = degrees * std::numbers::pi / 180;
      const double left = x + reach * std::cos(angle) - (std::abs(degrees) > 90 ? width : 0);
      const double middle = y - reach * std::sin(angle);
      const label_area area{left, middle - half_height, left + width, middle + half_height};
      const bool inside =
          area.left >= frame.left && area.right <= frame.right && area.top >= 0 && area.bottom <= frame.bottom;
      if (inside && std::ranges::none_of(taken, [&](const label_area& other) { return area.overlaps(other); }))
        return area;
    }
  }
  return {x + 8, y - half_height, x + 8 + width, y + half_height};
}

/// Both axes show the square root, because the good samplers crowd near zero.
struct trade_off_axes {
  label_area frame;
  double highest_waste;

  [[nodiscard]] double x(double repeat) const {
    return frame.left + 10 + std::sqrt(std::clamp(repeat, 0.0, 1.0)) * (frame.right - frame.left - 28);
  }
  [[nodiscard]] double y(double waste) const {
    return frame.bottom - 10 - std::sqrt(std::max(waste, 0.0) / highest_waste) * (frame.bottom - frame.top - 10);
  }

  [[nodiscard]] html grid() const {
    html lines = svg_text("0", 12, "start", "waste");
    for (const int tick : {0, 1, 5, 10, 25, 50, 100}) {
      const double share = tick / 100.0;
      const std::string at = pixels(x(share));
      if (tick != 10) {
        lines += svg_line("grid", at, frame.top, at, frame.bottom);
        lines += svg_text(at, frame.bottom + 15, "middle", concat(tick, '%'));
      }
      if (share <= highest_waste) {
        lines += svg_line("grid", pixels(frame.left), y(share), pixels(frame.right), y(share));
        lines += svg_text(pixels(frame.left - 4), y(share) + 4, "end", concat(tick, '%'));
      }
    }
    return lines + svg_text(pixels((frame.left + frame.right) / 2), frame.bottom + 33, "middle",
                            "repeat: batch-mates met again next epoch");
  }
};

}  // namespace

html histogram_chart(const length_histogram& lengths, std::span<const double> edges) {
  constexpr double top = 18;
  constexpr double base = 150;
  const length_bins bins = lengths.bins(90);
  const double range = bins.end() - bins.start;
  const auto highest = static_cast<double>(std::ranges::max(bins.counts));
  html chart;
  for (std::size_t bin = 0; bin < bins.counts.size(); ++bin) {
    if (bins.counts[bin] == 0) continue;
    const double height = std::max(1.0, (base - top) * static_cast<double>(bins.counts[bin]) / highest);
    chart += svg_box("real", (bins.edge(bin) - bins.start) / range, 0.9 * bins.width / range, base - height, height,
                     concat(rounded(bins.edge(bin), 6), " to ", rounded(bins.edge(bin + 1), 6), ": ",
                            counted(bins.counts[bin], "sample")));
  }
  double last_mark = -1;
  for (const double edge : edges) {
    const double at = (edge - bins.start) / range;
    if (at < 0 || at > 1 || at - last_mark < 0.001) continue;  // Closer marks would share a pixel.
    chart += svg_line("edge", across(at), base + 3, across(at), base + 13);
    last_mark = at;
  }
  chart += svg_line("grid", "0", base, "100%", base);
  const double spacing = round_step(std::max(range / 7, bins.width));
  for (int tick = 0; tick <= 7; ++tick) {
    const double length = (std::ceil(bins.start / spacing - 1e-9) + tick) * spacing;
    const double at = (length - bins.start) / range;
    if (at > 1 + 1e-9) break;
    const char* anchor = at > 0.96 ? "end" : "middle";
    chart += svg_text(across(at), base + 28, at < 0.03 ? "start" : anchor, rounded(length, 6));
  }
  chart += svg_text("0", 11, "start", "tallest bar: " + with_commas(std::ranges::max(bins.counts)));
  if (bins.beyond > 0) {
    chart += svg_text("100%", 11, "end",
                      concat(with_commas(bins.beyond), " more, up to ", rounded(lengths.longest(), 4), " \u2192"));
  }
  return stretching_svg(base + 32, "Histogram of lengths from " + describe_lengths(lengths), chart);
}

html steps_chart(const variant& drawn, double full_time) {
  constexpr double gap = 0.012;
  constexpr double pitch = 13;
  constexpr double margin = 16;
  const double scale = full_time > 0 ? (1 - 2 * gap) / full_time : 0;
  std::size_t rows = 0;
  for (const drawn_step& step : drawn.first_steps) rows = std::max(rows, step.batches.size());
  html chart;
  double left = 0;
  int number = 0;
  for (const drawn_step& step : drawn.first_steps) {
    if (step.time * scale > 0.14 || number == 0) chart += svg_text(across(left), 11, "start", concat("step ", number));
    for (std::size_t rank = 0; rank < rows; ++rank) {
      const drawn_batch batch = rank < step.batches.size() ? step.batches[rank] : drawn_batch{};
      const double top = margin + pitch * static_cast<double>(rank);
      chart +=
          html::format("<g><title>GPU {}, step {}: real {}, padding {}, waiting {}</title>{}{}</g>", rank, number,
                       rounded(batch.real, 4), rounded(std::max(batch.cost - batch.real, 0.0), 4),
                       rounded(step.time - batch.cost, 4), svg_box("idle", left, step.time * scale, top, pitch - 2),
                       batch_row(batch, left, scale, top, pitch - 2));
    }
    left += step.time * scale + gap;
    ++number;
  }
  return stretching_svg(margin + pitch * static_cast<double>(rows), "The first steps of " + drawn.name, chart);
}

html trade_off_chart(std::span<const variant> variants, double width) {
  constexpr double height = 380;
  trade_off_axes axes{{38, 26, width, height - 40}, 0.055};
  for (const variant& each : variants) {
    if (each.result) axes.highest_waste = std::max(axes.highest_waste, 1.1 * each.result->waste);
  }
  std::vector<label_area> taken;
  for (const variant& each : variants) {
    if (!each.result || std::isnan(each.result->repeat)) continue;
    const double x = axes.x(each.result->repeat);
    const double y = axes.y(each.result->waste);
    taken.push_back({x - 5, y - 5, x + 5, y + 5});
  }
  html leaders;
  html points;
  html labels;
  for (const variant& each : variants) {
    if (!each.result || std::isnan(each.result->repeat)) continue;
    const double x = axes.x(each.result->repeat);
    const double y = axes.y(each.result->waste);
    const bool first = &each == variants.data();
    const std::string name = !first && each.name.starts_with("bucketing ") ? each.name.substr(10) : each.name;
    const label_area area = taken.emplace_back(
        place_label(x, y, (first ? 7.6 : 7.0) * static_cast<double>(name.size()) + 2, axes.frame, taken));
    const bool on_left = area.left < x;
    const double near_x = on_left ? area.right : area.left;
    const double middle = (area.top + area.bottom) / 2;
    if (std::hypot(near_x - x, middle - y) > 10) leaders += svg_line("leader", pixels(x), y, pixels(near_x), middle);
    points = html::format(
        R"(<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="4.5"><title>{}: waste {}, repeat {}</title></circle>{})",
        first ? "point marked" : "point", x, y, each.name, percent(each.result->waste), percent(each.result->repeat),
        points);
    labels += svg_text(pixels(near_x), middle + 4, on_left ? "end" : "start", name, first ? "name marked" : "name");
  }
  return html::format(
      R"(<svg viewBox="0 0 {} {}" role="img" aria-label="Waste against repeat for each sampler">{}</svg>)", width,
      height, axes.grid() + leaders + labels + points);
}

}  // namespace snugbatch::cli
