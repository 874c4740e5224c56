// core/config: reads TOML against declared keys, and reports the file and line of each mistake. It
// knows no particular key, and uses only core/base.
//
// A key is declared once, with its type, default, range and help. Reading a job, writing it back
// with its defaults filled in, and the manual's reference page all use that declaration:
//
//   void declare(config::Keys& keys, TrainOptions& options) {
//     keys.add("epochs", options.epochs, "Passes over the data.").at_least(1);
//   }
//
// The field's type is the key's type, and its value before reading is the default.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/base/error.h"
#include "core/config/node.h"

namespace edl::config {

/// The variable that receives a key's value. A list also accepts a single item without brackets. A
/// Node (a parsed TOML value) accepts any value, which the declaring code must check.
using Field = std::variant<bool*, int64_t*, double*, std::string*, std::optional<bool>*,
                           std::optional<int64_t>*, std::optional<double>*,
                           std::optional<std::string>*, std::vector<int64_t>*, std::vector<double>*,
                           std::vector<std::string>*, std::optional<std::vector<std::string>>*,
                           std::map<std::string, std::string>*, std::optional<Node>*>;

/// A row of the reference page.
struct KeyDoc {
  std::string name;
  std::string type;  // Includes the range or the choices.
  std::string default_text;
  std::string help;
};

struct SectionDoc {
  std::string name;  // Dotted, and empty for the top level.
  std::string help;
  std::vector<KeyDoc> keys;
};

class Key {
 public:
  Key(std::string name, Field field, std::string help);

  /// Bounds hold for each item of a list.
  Key& at_least(double bound);
  Key& at_most(double bound);
  Key& above(double bound);
  Key& below(double bound);
  /// A choice is accepted in any letter case, and stored as spelt in `choices`.
  Key& one_of(std::vector<std::string> choices);
  Key& required();
  /// Resolves a relative path against its TOML file's folder. The value `synthetic:N`, which users
  /// write in place of a data path to get N generated records, stays as it is.
  Key& path();
  /// Like `path`, for the values that have this ending. Other values, such as the name of a
  /// built-in model, stay as they are.
  Key& path_if_ending(std::string ending);
  /// Lets a text key take a number or a boolean too, as labels and column names need.
  Key& takes_scalars_as_text();
  /// Describes, for the reference page, a default that is not a plain value, such as "detected".
  Key& default_text(std::string text);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool is_required() const { return required_; }

  /// Sets the field from `value`, or adds to `problems` if `value` is invalid. `dotted` is the
  /// key's full name, for messages.
  void read(const Node& value, const std::string& dotted, Problems& problems) const;
  /// The field's present value, or nothing if it is unset or empty.
  [[nodiscard]] std::optional<Node> write() const;
  /// The key's help, worded as the hint of an error message.
  [[nodiscard]] std::string help_hint() const;
  /// The key's row of the reference page. Call it before `read`, which overwrites the default.
  [[nodiscard]] KeyDoc manual() const;

 private:
  class Reader;

  struct Bound {
    double value = 0;
    bool inclusive = true;
  };

  [[nodiscard]] std::string range_text() const;

  std::string name_;
  Field field_;
  std::string help_;
  std::optional<Bound> lower_;
  std::optional<Bound> upper_;
  std::vector<std::string> choices_;
  std::string default_text_;
  std::string path_ending_;
  bool required_ = false;
  bool is_path_ = false;
  bool takes_scalars_as_text_ = false;
};

class Keys {
 public:
  template <typename T>
  Key& add(std::string name, T& field, std::string help) {
    return keys_.emplace_back(std::move(name), Field(&field), std::move(help));
  }

  /// The keys of a nested table. A second call with the same name returns the same section.
  Keys& section(std::string name, std::string help = "");

  /// Declares tables that the user names, such as [features.NAME]. Each is added to `items` in the
  /// order written, with its name in `item.name`. `declare_item(keys, item)` declares its keys.
  template <typename Item, typename Declare>
  void named_sections(std::string name, std::vector<Item>& items, Declare declare_item,
                      std::string help) {
    section(std::move(name), std::move(help)).named_sections_ =
        NamedSections{.size = [&items] { return items.size(); },
                      .resize = [&items](size_t size) { items.resize(size); },
                      .declare = [&items, declare_item](size_t index, Keys& keys) -> std::string& {
                        declare_item(keys, items[index]);
                        return items[index].name;
                      }};
  }

  /// Sets the hint for an undeclared key that users are likely to try.
  void hint_for(std::string unknown_name, std::string hint);

  /// Sets the fields from `table`. Unknown keys, wrong types and values out of range go to
  /// `problems`. `where` names the table in messages: "optimizer.schedule", or "" for the top.
  void read(const Node& table, const std::string& where, Problems& problems) const;

  /// The fields' present values. Unset optionals and empty strings, lists and maps are left out.
  [[nodiscard]] Node write() const;

  /// The reference page's sections for this table and its nested tables. Call this before `read`.
  [[nodiscard]] std::vector<SectionDoc> manual(const std::string& where = "") const;

 private:
  struct NamedSections {
    std::function<size_t()> size;
    std::function<void(size_t)> resize;
    /// Declares an item's keys, and returns the field that holds its name.
    std::function<std::string&(size_t, Keys&)> declare;
  };

  void read_named(const Node& table, const std::string& where, Problems& problems) const;
  void read_entry(const Node& entry, const std::string& where, Problems& problems) const;
  [[nodiscard]] std::string hint_for_unknown(const std::string& name) const;
  /// This table or the nested table that declares `name`, or null.
  [[nodiscard]] const Keys* owner_of(const std::string& name) const;
  [[nodiscard]] std::string dotted_name() const;

  const Keys* parent_ = nullptr;
  std::string name_;
  std::string help_;
  std::deque<Key> keys_;
  std::list<Keys> sections_;
  std::optional<NamedSections> named_sections_;
  std::map<std::string, std::string> hints_;
};

}  // namespace edl::config
