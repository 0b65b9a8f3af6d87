// A line chart with a logarithmic vertical axis.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "common/magick.hpp"

namespace bench {

struct Series {
  std::string name;
  std::vector<double> values;  // One for each tick. Those that are not positive and finite leave a gap.
};

struct Chart {
  std::string title;
  std::string axis;
  std::vector<std::string> ticks;
  std::vector<Series> series;
};

inline void draw_chart(const Chart& chart, const std::string& path) {
  struct Point {
    double x, y;
  };
  constexpr Point corner = {80, 50};
  constexpr Point extent = {640, 440};
  constexpr std::array colours = {"#1f77b4", "#ff7f0e", "#2ca02c", "#d62728",
                                  "#9467bd", "#8c564b", "#e377c2", "#7f7f7f"};
  program::start_magick();
  Magick::Image sheet(Magick::Geometry(940, 560), "white");
  const auto line = [&](Point from, Point to, const char* colour, double width) {
    sheet.strokeColor(colour);
    sheet.strokeWidth(width);
    sheet.draw(Magick::DrawableLine(from.x, from.y, to.x, to.y));
  };
  const auto shown = [](double value) { return value > 0 && std::isfinite(value); };

  int low = 0;
  int high = 0;
  for (const Series& series : chart.series) {
    for (const double value : series.values) {
      if (!shown(value)) continue;
      low = std::max(-16, std::min(low, static_cast<int>(std::floor(std::log10(value)))));
      high = std::max(high, static_cast<int>(std::ceil(std::log10(value))));
    }
  }
  low = std::min(low, high - 1);
  const auto place = [&](std::size_t tick, double exponent) {
    const double across = static_cast<double>(tick) / std::max(1.0, static_cast<double>(chart.ticks.size()) - 1);
    const double down = (high - std::max<double>(exponent, low)) / (high - low);
    return Point{std::round(corner.x + extent.x * across), std::round(corner.y + extent.y * down)};
  };
  for (int exponent = low; exponent <= high; ++exponent) {
    const Point left = place(0, exponent);
    line(left, {left.x + extent.x, left.y}, "#e1e1e1", 1);
    program::write_text(sheet, "1e" + std::to_string(exponent), left.x - 66, left.y + 5);
  }
  for (std::size_t tick = 0; tick < chart.ticks.size(); ++tick) {
    const Point foot = place(tick, low);
    program::write_text(sheet, chart.ticks[tick], foot.x - 5.0 * std::ssize(chart.ticks[tick]), foot.y + 24);
  }
  program::write_text(sheet, chart.title, corner.x, 28);
  program::write_text(sheet, chart.axis, corner.x + extent.x / 2 - 24, corner.y + extent.y + 54);
  for (std::size_t k = 0; k < chart.series.size(); ++k) {
    const auto& [name, values] = chart.series[k];
    const char* colour = colours.at(k % colours.size());
    program::write_text(sheet, name, corner.x + extent.x + 20, corner.y + 10 + 24.0 * k, colour);
    for (std::size_t tick = 0; tick < values.size(); ++tick) {
      if (!shown(values[tick])) continue;
      const Point point = place(tick, std::log10(values[tick]));
      sheet.fillColor(colour);
      sheet.strokeColor(colour);
      sheet.draw(Magick::DrawableCircle(point.x, point.y, point.x + 2, point.y));
      if (tick > 0 && shown(values[tick - 1])) line(place(tick - 1, std::log10(values[tick - 1])), point, colour, 2);
    }
  }
  program::ImageFile file(path);
  file.draw(program::from_magick(sheet));
  file.commit();
}

}  // namespace bench
