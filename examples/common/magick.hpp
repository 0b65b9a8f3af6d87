// Between our images and ImageMagick's, version 6 or 7, for code that draws.
#pragma once

#include <string>

#include "common/images.hpp"

// Last, since it would take <assert.h> into a namespace of its own.
#include <Magick++.h>

namespace program {

/// Starts the library, with everything off that could run a program or open a further file. It may be called again.
void start_magick();

[[nodiscard]] Magick::Image to_magick(const ColourImage& image);
[[nodiscard]] ColourImage from_magick(Magick::Image image);

/// Writes a line of text whose baseline starts at (x, y).
void write_text(Magick::Image& sheet, const std::string& words, double x, double y, const char* colour = "#141414");

}  // namespace program
