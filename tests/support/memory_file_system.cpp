#include "tests/support/memory_file_system.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/base/error.h"

namespace edl::test {

class MemoryFileSystem::Reader final : public InputFile {
 public:
  Reader(MemoryFileSystem& files, std::string path, std::shared_ptr<Contents> contents)
      : files_(files),
        path_(std::move(path)),
        contents_(std::move(contents)),
        size_(std::ssize(contents_->bytes)) {}

  [[nodiscard]] int64_t size() const override { return size_; }

  void read(int64_t offset, std::span<std::byte> bytes) override {
    const std::scoped_lock lock(files_.mutex_);
    if (bytes.empty()) return;
    if (offset < 0 || offset + bytes.size() > contents_->bytes.size()) {
      throw IoError("cannot read `" + path_ + "`: it ends too early");
    }
    std::memcpy(bytes.data(), contents_->bytes.data() + offset, bytes.size());
    files_.bytes_read_[path_] += std::ssize(bytes);
  }

 private:
  MemoryFileSystem& files_;
  std::string path_;
  std::shared_ptr<Contents> contents_;
  int64_t size_;
};

class MemoryFileSystem::Writer final : public OutputFile {
 public:
  Writer(MemoryFileSystem& files, std::string path, std::shared_ptr<Contents> contents)
      : files_(files), path_(std::move(path)), contents_(std::move(contents)) {}

  void write(std::span<const std::byte> bytes) override {
    const std::scoped_lock lock(files_.mutex_);
    const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    contents_->bytes += text.substr(0, text.size() / 2);
    files_.pass_gate(FileChange::Kind::write, path_);
    contents_->bytes += text.substr(text.size() / 2);
  }

  void sync() override {
    const std::scoped_lock lock(files_.mutex_);
    files_.pass_gate(FileChange::Kind::sync, path_);
    contents_->synced = contents_->bytes.size();
  }

 private:
  MemoryFileSystem& files_;
  std::string path_;
  std::shared_ptr<Contents> contents_;
};

class MemoryFileSystem::Scratch final : public ScratchFile {
 public:
  Scratch(MemoryFileSystem& files, const std::string& folder)
      : writer_(files, folder, contents_), reader_(files, folder, contents_) {}

  void append(std::span<const std::byte> bytes) override { writer_.write(bytes); }
  void read(int64_t offset, std::span<std::byte> bytes) override { reader_.read(offset, bytes); }

 private:
  std::shared_ptr<Contents> contents_ = std::make_shared<Contents>();
  Writer writer_;
  Reader reader_;
};

std::unique_ptr<ScratchFile> MemoryFileSystem::create_scratch(const std::string& folder) {
  return std::make_unique<Scratch>(*this, folder);
}

void MemoryFileSystem::set_gate(Gate gate) {
  const std::scoped_lock lock(mutex_);
  gate_ = std::move(gate);
}

void MemoryFileSystem::flip_bit(const std::string& path, uint64_t bit) {
  const std::scoped_lock lock(mutex_);
  std::string& bytes = entries_.at(path)->bytes;
  EDL_ASSERT(!bytes.empty());
  char& byte = bytes[bit / 8 % bytes.size()];
  byte = static_cast<char>(static_cast<unsigned char>(byte) ^ (1U << (bit % 8)));
}

void MemoryFileSystem::lose_unsynced() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [path, contents] : entries_) {
    if (contents) contents->bytes.resize(contents->synced);
  }
}

int64_t MemoryFileSystem::bytes_read(std::string_view text) {
  const std::scoped_lock lock(mutex_);
  int64_t total = 0;
  for (const auto& [path, bytes] : bytes_read_) {
    if (path.find(text) != std::string::npos) total += bytes;
  }
  return total;
}

std::vector<std::string> MemoryFileSystem::files_below(const std::string& folder) {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> paths = entries_below(folder);
  std::erase_if(paths, [&](const std::string& path) { return is_folder(path); });
  return paths;
}

std::unique_ptr<InputFile> MemoryFileSystem::open(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  if (!exists(path)) throw IoError("cannot open `" + path + "`: No such file or directory");
  if (is_folder(path)) throw IoError("cannot open `" + path + "`: it is not a regular file");
  return std::make_unique<Reader>(*this, path, entries_.at(path));
}

std::unique_ptr<OutputFile> MemoryFileSystem::create(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<OutputFile> file = append(path);
  *entries_.at(path) = {};
  return file;
}

std::unique_ptr<OutputFile> MemoryFileSystem::append(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  require_parent(path);
  if (is_folder(path)) throw IoError("cannot create `" + path + "`: Is a directory");
  pass_gate(FileChange::Kind::create, path);
  std::shared_ptr<Contents>& contents = entries_[path];
  if (!contents) contents = std::make_shared<Contents>();
  return std::make_unique<Writer>(*this, path, contents);
}

bool MemoryFileSystem::exists(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  return entries_.contains(path);
}

bool MemoryFileSystem::is_folder(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  const auto entry = entries_.find(path);
  return entry != entries_.end() && !entry->second;
}

std::vector<std::string> MemoryFileSystem::list(const std::string& folder) {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> names;
  for (const std::string& path : entries_below(folder)) {
    std::string name = path.substr(folder.size() + 1);
    if (name.find('/') == std::string::npos) names.push_back(std::move(name));
  }
  return names;
}

void MemoryFileSystem::make_folders(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  if (path.empty() || is_folder(path)) return;
  if (exists(path)) throw IoError("cannot create `" + path + "`: File exists");
  if (const size_t slash = path.rfind('/'); slash != std::string::npos) {
    make_folders(path.substr(0, slash));
  }
  pass_gate(FileChange::Kind::make_folder, path);
  entries_[path] = nullptr;
}

void MemoryFileSystem::rename(const std::string& from, const std::string& to) {
  const std::scoped_lock lock(mutex_);
  require_parent(to);
  if (!exists(from)) throw IoError("cannot create `" + to + "`: No such file or directory");
  if (exists(to) && (is_folder(from) != is_folder(to) || !entries_below(to).empty())) {
    throw IoError("cannot create `" + to + "`: Directory not empty");
  }
  pass_gate(FileChange::Kind::rename, to);
  std::vector<std::string> moved = entries_below(from);
  moved.push_back(from);
  for (const std::string& path : moved) {
    entries_[to + path.substr(from.size())] = entries_.extract(path).mapped();
  }
}

void MemoryFileSystem::remove(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  if (!exists(path)) return;
  for (const std::string& name : list(path)) remove((path + '/').append(name));
  pass_gate(FileChange::Kind::remove, path);
  entries_.erase(path);
}

bool MemoryFileSystem::link(const std::string& from, const std::string& to) {
  const std::scoped_lock lock(mutex_);
  require_parent(to);
  if (!exists(from) || is_folder(from) || exists(to)) return false;
  if (gate_ && !gate_({.kind = FileChange::Kind::link, .path = to})) return false;
  entries_[to] = entries_.at(from);
  return true;
}

void MemoryFileSystem::pass_gate(FileChange::Kind kind, const std::string& path) {
  if (gate_ && !gate_({.kind = kind, .path = path})) {
    throw IoError("cannot write `" + path + "`: No space left on device");
  }
}

void MemoryFileSystem::require_parent(const std::string& path) {
  const size_t slash = path.rfind('/');
  if (slash != std::string::npos && slash != 0 && !is_folder(path.substr(0, slash))) {
    throw IoError("cannot create `" + path + "`: No such file or directory");
  }
}

std::vector<std::string> MemoryFileSystem::entries_below(const std::string& folder) const {
  const std::string prefix = folder + "/";
  std::vector<std::string> paths;
  for (auto entry = entries_.lower_bound(prefix);
       entry != entries_.end() && entry->first.starts_with(prefix); ++entry) {
    paths.push_back(entry->first);
  }
  return paths;
}

}  // namespace edl::test
