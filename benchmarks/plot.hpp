// A line chart with a logarithmic vertical axis.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "common/images.hpp"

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
  const cv::Rect area(80, 50, 640, 440);
  const cv::Scalar ink(40, 40, 40);
  const std::array<cv::Scalar, 8> colours = {{{180, 119, 31},
                                              {14, 127, 255},
                                              {44, 160, 44},
                                              {40, 39, 214},
                                              {189, 103, 148},
                                              {75, 86, 140},
                                              {194, 119, 227},
                                              {127, 127, 127}}};
  cv::Mat3b sheet(560, 940, {255, 255, 255});
  const auto write = [&](const std::string& words, cv::Point at, const cv::Scalar& colour) {
    cv::putText(sheet, words, at, cv::FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv::LINE_AA);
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
    return cv::Point(cvRound(area.x + area.width * across),
                     cvRound(area.y + area.height * (high - std::max<double>(exponent, low)) / (high - low)));
  };
  for (int exponent = low; exponent <= high; ++exponent) {
    const cv::Point left = place(0, exponent);
    cv::line(sheet, left, left + cv::Point(area.width, 0), {225, 225, 225});
    write("1e" + std::to_string(exponent), left + cv::Point(-66, 5), ink);
  }
  for (std::size_t tick = 0; tick < chart.ticks.size(); ++tick) {
    write(chart.ticks[tick], place(tick, low) + cv::Point(-5 * static_cast<int>(chart.ticks[tick].size()), 24), ink);
  }
  write(chart.title, {area.x, 28}, ink);
  write(chart.axis, {area.x + area.width / 2 - 24, area.br().y + 54}, ink);
  for (std::size_t k = 0; k < chart.series.size(); ++k) {
    const auto& [name, values] = chart.series[k];
    const cv::Scalar& colour = colours.at(k % colours.size());
    write(name, {area.br().x + 20, area.y + 10 + 24 * static_cast<int>(k)}, colour);
    for (std::size_t tick = 0; tick < values.size(); ++tick) {
      if (!shown(values[tick])) continue;
      const cv::Point point = place(tick, std::log10(values[tick]));
      cv::circle(sheet, point, 3, colour, cv::FILLED, cv::LINE_AA);
      if (tick > 0 && shown(values[tick - 1]))
        cv::line(sheet, place(tick - 1, std::log10(values[tick - 1])), point, colour, 2, cv::LINE_AA);
    }
  }
  program::ImageFile file(path);
  file.draw(sheet);
  file.commit();
}

}  // namespace bench
