#include "common/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cctype>
#include <cerrno>
#include <cstring>
#include <random>

#include "common/ranks.hpp"
#include "common/signals.hpp"

namespace program {
namespace {

namespace fs = std::filesystem;
using FileStatus = struct stat;

constexpr std::size_t block_bytes = 1 << 16;

/// After a failure, `errno` names the cause.
bool write_all(int descriptor, const char* bytes, std::ptrdiff_t count) {
  while (count > 0) {
    const ssize_t written = write(descriptor, bytes, count);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) return false;
    bytes += written;
    count -= written;
  }
  return true;
}

/// Writes a stream to a descriptor, and remembers why it could not.
class DescriptorBuffer : public std::streambuf {
 public:
  explicit DescriptorBuffer(int descriptor) : descriptor_(descriptor) { restart(); }

  [[nodiscard]] int error() const { return error_; }

 private:
  void restart() { setp(block_.data(), block_.data() + block_.size()); }

  int sync() override {
    if (error_ == 0 && !write_all(descriptor_, pbase(), pptr() - pbase())) error_ = errno;
    restart();
    return error_ == 0 ? 0 : -1;
  }

  int_type overflow(int_type next) override {
    if (sync() != 0) return traits_type::eof();
    return next == traits_type::eof() ? 0 : sputc(traits_type::to_char_type(next));
  }

  int descriptor_;
  int error_ = 0;
  std::vector<char> block_ = std::vector<char>(block_bytes);
};

bool is_same_file(const FileStatus& a, const FileStatus& b) { return a.st_dev == b.st_dev && a.st_ino == b.st_ino; }

bool names_descriptor(const fs::path& path) {
  std::error_code absent;
  return fs::equivalent(path.parent_path(), "/dev/fd", absent);
}

/// Follows links, also to a file that does not exist yet, but not past /dev/fd/N. The chain must have an end.
fs::path end_of_links(fs::path path) {
  std::error_code absent;
  while (!names_descriptor(path) && fs::is_symlink(path, absent)) path = path.parent_path() / fs::read_symlink(path);
  return path;
}

/// The descriptor that the shell has already opened on this file, or -1. Opening it again would lose its position.
int inherited_descriptor(const fs::path& end, const FileStatus& file) {
  if (names_descriptor(end)) return std::stoi(end.filename());
  for (const int descriptor : {STDOUT_FILENO, STDERR_FILENO}) {
    FileStatus open = {};
    if (fstat(descriptor, &open) == 0 && is_same_file(open, file)) return descriptor;
  }
  return -1;
}

/// A name beside `target` that nothing else has.
fs::path draft_name(const fs::path& target) {
  return target.parent_path() / text(".quadrille-", getpid(), "-", std::random_device()(), ".part");
}

/// As far as the user and the file system allow. One who may not give a file away may still keep its group.
void copy_owner_and_mode(const FileStatus& from, int descriptor) {
  [[maybe_unused]] const bool owned =
      fchown(descriptor, from.st_uid, from.st_gid) == 0 || fchown(descriptor, static_cast<uid_t>(-1), from.st_gid) == 0;
  fchmod(descriptor, from.st_mode & 07777);
}

void check_input(bool opened, const std::string& path) {
  const int cause = errno;
  require(opened, path, ": cannot be opened: ", std::strerror(cause));
  require(path == standard_stream || !fs::is_directory(path), path, ": is a folder, not a file");
}

}  // namespace

Descriptor::~Descriptor() {
  if (is_open()) close(number_);
}

std::ifstream open_input(const std::string& path) {
  std::ifstream in(path, std::ios::binary);
  check_input(in.is_open(), path);
  return in;
}

Descriptor open_descriptor(const std::string& path) {
  require(path != standard_stream || ranks().size() == 1, "standard input reaches only rank 0: name a file instead");
  Descriptor file(path == standard_stream ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY));
  check_input(file.is_open(), path);
  return file;
}

std::string extension_of(const fs::path& path) {
  std::string extension = path.extension().string().erase(0, 1);
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension;
}

OutputFile::OutputFile(std::string path, const std::vector<std::string>& inputs) : path_(std::move(path)) {
  require(!path_.empty(), "the name of the output file is empty");
  if (!is_first_rank()) return;
  const bool standard = path_ == standard_stream;
  FileStatus old = {};
  const bool exists = (standard ? fstat(STDOUT_FILENO, &old) : stat(path_.c_str(), &old)) == 0;
  check(exists || errno == ENOENT);  // This refuses a loop of links too.
  for (const std::string& input : inputs) {
    FileStatus source = {};
    const bool found = (input == standard_stream ? fstat(STDIN_FILENO, &source) : stat(input.c_str(), &source)) == 0;
    require(!found || !S_ISREG(source.st_mode) || !is_same_file(source, old), path_, ": is the same file as the input ",
            input, ", which would be lost: choose another name");
  }

  const fs::path end = end_of_links(fs::absolute(path_));
  int inherited = -1;
  if (exists) inherited = standard ? STDOUT_FILENO : inherited_descriptor(end, old);
  if (inherited >= 0) {
    file_ = Descriptor(dup(inherited));
  } else if (exists && !S_ISREG(old.st_mode)) {
    file_ = Descriptor(open(path_.c_str(), O_WRONLY | O_NOCTTY));
  } else {
    check(!exists || access(path_.c_str(), W_OK) == 0);
    target_ = end;
    open_draft();
  }
  check(file_.is_open());
}

bool OutputFile::collides_with(const OutputFile& other) const {
  if (is_written_through() || other.is_written_through()) return path_ == standard_stream && other.path_ == path_;
  return fs::weakly_canonical(target_) == fs::weakly_canonical(other.target_);
}

void OutputFile::check(bool done) const {
  const int cause = errno;
  require<quadrille::Error>(done, path_, ": cannot be written: ", std::strerror(cause));
}

void OutputFile::open_draft() {
#ifdef O_TMPFILE
  file_ = Descriptor(open(target_.parent_path().c_str(), O_TMPFILE | O_RDWR, 0666));
  if (file_.is_open()) return;
#endif
  // Not every file system makes files without a name.
  const HeldSignals held;
  const fs::path name = draft_name(target_);
  file_ = Descriptor(open(name.c_str(), O_CREAT | O_EXCL | O_RDWR, 0666));
  check(file_.is_open() && unlink(name.c_str()) == 0);
}

void OutputFile::fill(const std::function<void(std::ostream&)>& write) {
  DescriptorBuffer buffer(file_.number());
  std::ostream out(&buffer);
  try {
    write(out);
    out.flush();
  } catch (const std::exception&) {
    if (buffer.error() == 0) throw;  // Otherwise the check below names the cause.
  }
  errno = buffer.error();
  check(buffer.error() == 0);
  if (is_written_through()) return;
  FileStatus old = {};
  if (stat(target_.c_str(), &old) == 0) copy_owner_and_mode(old, file_.number());
  check(fsync(file_.number()) == 0);
}

/// Only a file that was made without a name can be given one. Any other is copied.
void OutputFile::name_draft(const fs::path& name) const {
  const std::string draft = text("/proc/self/fd/", file_.number());
  if (linkat(AT_FDCWD, draft.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0) return;
  const Descriptor copy(open(name.c_str(), O_CREAT | O_EXCL | O_WRONLY, 0600));
  FileStatus status = {};
  check(copy.is_open() && fstat(file_.number(), &status) == 0);
  std::vector<char> block(block_bytes);
  for (off_t done = 0; done < status.st_size;) {
    const ssize_t got = pread(file_.number(), block.data(), block.size(), done);
    check(got > 0 && write_all(copy.number(), block.data(), got) && !HeldSignals::one_waits());
    done += got;
  }
  copy_owner_and_mode(status, copy.number());
  check(fsync(copy.number()) == 0);
}

void OutputFile::commit() {
  if (is_written_through()) return;
  const HeldSignals held;
  const fs::path name = draft_name(target_);
  try {
    name_draft(name);
    check(rename(name.c_str(), target_.c_str()) == 0);
  } catch (const std::exception&) {
    unlink(name.c_str());
    throw;
  }
  // The new name lasts once its folder is on the disk.
  const Descriptor folder(open(target_.parent_path().c_str(), O_RDONLY));
  if (folder.is_open()) fsync(folder.number());
}

}  // namespace program
