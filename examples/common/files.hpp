// Files that open or say why not, and output that appears whole or not at all.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <string>

#include "quadrille/core/errors.hpp"

namespace program {

[[nodiscard]] inline std::ifstream open_input(const std::string& path) {
  std::ifstream in(path, std::ios::binary);
  quadrille::detail::require(in.is_open(), path, ": cannot be opened: ", std::strerror(errno));
  quadrille::detail::require(!std::filesystem::is_directory(path), path, ": is a folder, not a file");
  return in;
}

/// Runs `work`, and adds a file's name to what the library says about its content.
template <std::invocable Work>
auto about(const std::string& path, Work work) {
  try {
    return work();
  } catch (const quadrille::LimitExceeded& error) {
    quadrille::detail::fail<quadrille::LimitExceeded>(path, ": ", error.what());
  } catch (const quadrille::Error& error) {
    quadrille::detail::fail(path, ": ", error.what());
  }
}

/// Collects a file's content beside it, and puts it in place on `commit`. Until then an older file stays as it was.
/// Open it before long work, so that a bad path is refused first.
class OutputFile {
 public:
  explicit OutputFile(std::string path) : path_(std::move(path)) {
    namespace fs = std::filesystem;
    // A device or a pipe cannot be replaced, only written.
    const bool replace = !fs::exists(path_) || fs::is_regular_file(path_);
    if (replace) {
      check(!fs::exists(path_) || access(path_.c_str(), W_OK) == 0);
      target_ = fs::weakly_canonical(path_);
      draft_ = target_.parent_path() / quadrille::detail::text(".quadrille-", getpid(), "-", ++drafts, ".part");
    }
    out_.open(replace ? draft_ : fs::path(path_), std::ios::binary);
    check(out_.is_open());
    std::error_code ignored;
    if (replace && fs::exists(target_)) fs::permissions(draft_, fs::status(target_).permissions(), ignored);
  }
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile() {
    std::error_code ignored;
    std::filesystem::remove(draft_, ignored);
  }

  [[nodiscard]] const std::string& path() const { return path_; }

  /// Calls `write(stream)`, and makes sure that all of it was written.
  template <std::invocable<std::ostream&> Write>
  void fill(Write write) {
    try {
      write(out_);
    } catch (const std::exception&) {
      check(!out_.fail());  // This names the cause.
      throw;
    }
    out_.close();
    check(!out_.fail());
  }

  void commit() { check(draft_.empty() || std::rename(draft_.c_str(), target_.c_str()) == 0); }

 private:
  void check(bool done) const {
    quadrille::detail::require<quadrille::Error>(done, path_, ": cannot be written: ", std::strerror(errno));
  }

  static inline int drafts = 0;
  std::string path_;
  std::filesystem::path target_, draft_;
  std::ofstream out_;
};

}  // namespace program
