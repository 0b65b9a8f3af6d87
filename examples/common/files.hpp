// Files that open or say why not, and the one writer of all programs.
#pragma once

#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <vector>

#include "common/messages.hpp"

namespace program {

/// The name that stands for standard input or standard output.
inline constexpr std::string_view standard_stream = "-";

/// An open file descriptor, or -1.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept { std::swap(number_, other.number_); }
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] int number() const { return number_; }
  [[nodiscard]] bool is_open() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

[[nodiscard]] std::ifstream open_input(const std::string& path);
/// The same for libraries that take a descriptor. `-` is standard input.
[[nodiscard]] Descriptor open_descriptor(const std::string& path);

/// In lower case, and without the dot.
[[nodiscard]] std::string extension_of(const std::filesystem::path& path);

/// Where a result goes. Open it before long work, so that a bad path is refused first.
///
/// `-`, a device, a pipe, and a file that the shell has opened are written through. A regular file is replaced, at the
/// end of any links: the content collects in a file with no name, so that nothing stays behind however the program
/// ends, and an older file is as it was until `commit`. Of several ranks only the first opens it, and may fill it.
class OutputFile {
 public:
  /// Refuses to write over any of `inputs`, under whatever name. Empty ones are skipped.
  explicit OutputFile(std::string path, const std::vector<std::string>& inputs = {});

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool is_written_through() const { return target_.empty(); }
  /// Whether the two would replace the same file.
  [[nodiscard]] bool collides_with(const OutputFile& other) const;

  /// Calls `write(stream)`, and makes sure that all of it has reached the disk.
  void fill(const std::function<void(std::ostream&)>& write);
  /// Puts the content in place, with the mode and, where allowed, the owner of the older file.
  void commit();

 private:
  void check(bool done) const;
  void open_draft();
  void name_draft(const std::filesystem::path& name) const;

  std::string path_;
  std::filesystem::path target_;
  Descriptor file_;
};

}  // namespace program
